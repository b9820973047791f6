from agents.models import Repository
from tests.support.package_index import SECRET, package_index
from tests.support.repositories import remove_python
from tests.support.team import Team, item, write


def test_the_timeline_lists_the_hosts_of_set_up_and_nobody_sees_a_mirrors_token(site):
    remove_python(site.repository)
    with package_index(root=f"/{SECRET}") as mirror, package_index() as other:
        ask = "git ls-remote $PIP_INDEX_URL || git ls-remote"
        site.environment |= {"SETUP_COMMAND": f"{ask} {other.url} || true", "TEST_COMMAND": "true"}
        task = site.submit(Team([item("Add a file", write("new", "x"))]))
        Repository.objects.update(package_mirrors=f"pip={mirror.url}/simple")
        site.gate(task)

    timeline = site.timeline(task)
    assert f"Set-up contacted {mirror.host}" in timeline
    assert f"Set-up was refused {other.host} (the host's loopback)" in timeline
    assert mirror.requests[0][0].startswith(f"/{SECRET}/simple/")
    assert SECRET not in timeline + site.requests("coder")[-1].text
