import pytest
from django.urls import reverse

from agents.accounts.actions.users import add_user
from agents.features.fabrications.models import FabricationVersion
from agents.models import Role
from tests.agents.web.pages import signed_in
from tests.support.fabrications import coder_who, fabricate, results
from tests.support.model_server import call

pytestmark = pytest.mark.slow

COUNT = call("count_lines", path="calc.py")


def test_a_tool_is_forged_approved_handed_on_and_retired(site):
    counted = f"{len((site.repository / 'calc.py').read_text().splitlines())} lines"
    maintainer = signed_in(add_user("maintainer", Role.MAINTAINER, None))

    def run_task(*replies):
        task = site.start(coder_who(*replies))
        assert task.phase == "complete", site.timeline(task)
        return task, site.requests("coder")[-1].tools, results(site)[-1]

    first, _, result = run_task(fabricate(), COUNT)
    assert result == counted
    assert "Nothing needed to change" in first.answer  # The file that its tests made is not there.
    version = FabricationVersion.objects.get()
    assert (version.status, version.task, version.origin) == ("proposed", first, "forged")
    assert version.model

    _, offered, result = run_task(COUNT)
    assert "count_lines" not in offered
    assert "no tool 'count_lines'" in result

    queue = maintainer.get(reverse("admin:agents_fabricationversion_changelist"))
    assert "count_lines, version 1" in queue.text
    page = reverse("admin:agents_fabricationversion_change", args=[version.pk])
    shown = maintainer.get(page).text
    for part in ("How many lines a file has.", "readlines", "2 lines", "AssertionError"):
        assert part in shown
    decide = reverse("admin:agents_fabricationversion_decide", args=[version.pk])
    maintainer.post(decide, {"decision": "approve", "back": page})

    third, offered, result = run_task(COUNT)
    assert result == counted
    assert site.checkpoint(third, 'Before count_lines {"path": "calc.py"}')
    [listed] = maintainer.get("/api/v1/fabrications/").json()["results"]
    assert (listed["status"], listed["uses"], listed["failure_rate"]) == ("approved", 2, 0)

    maintainer.post(reverse("retire_fabrication", args=[version.fabrication_id]), {"back": page})
    _, offered, result = run_task(COUNT)
    assert "count_lines" not in offered
    assert "no tool 'count_lines'" in result
