import re
from html import unescape

import pytest

from agents.accounts.actions.users import add_user
from agents.api.requests import LARGEST_ID
from agents.models import Repository, Role, Task
from research.answers.thread import thread_of
from tests.agents.web.pages import client_of, send, signed_in, words
from tests.support.answered import answered_task
from tests.support.repositories import CALC, make_repository

SECRET = "correct-horse-battery-9"
FILES = CALC | {
    "src/__init__.py": f"key = '{SECRET}'\nprint('<script>')\n",
    "my notes #1?.md": "a\n",
    "long.txt": "".join(f"row {number}\n" for number in range(1, 5001)),
    "logo.png": b"\0",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_repository(tmp_path_factory.mktemp("pages") / "calc", FILES)


@pytest.fixture
def asker(db, settings, tmp_path):
    settings.DAEDALUS_HOME, settings.SANDBOX = tmp_path, "local"
    settings.READ_ENVIRONMENT = {"SOME_TOKEN": SECRET}.copy
    return client_of(Role.DEVELOPER)


@pytest.fixture
def answered(asker, folder):
    repository = Repository.objects.create(name="calc", path=str(folder), approve_plans=True)
    return lambda *answers: answered_task(repository, asker.user, folder, *answers)


def links(page):
    found = re.findall(r'<a class="citation" href="([^"]+)">(.*?)</a>', page.text)
    return {unescape(label): unescape(address) for address, label in found}


def marked_lines(page):
    return list(map(int, re.findall(r'<li id="L(\d+)" class="cited"', page.text)))


def test_citations_that_hold_link_to_their_lines_and_others_do_not(asker, answered):
    text = "In `calc.py`:1-2, [here](src/__init__.py:2), my notes #1?.md:1, not calc.py:9. <b>x</b>"
    task = answered(f"{text} [forged](/tasks/1/source/calc.py) [a [b] README.md:1](https://x.org)")
    page = asker.get(task.get_absolute_url())

    cited = links(page)
    assert list(cited) == ["calc.py:1-2", "src/__init__.py:2", "my notes #1?.md:1"]
    assert "calc.py:9 (unverified)" in words(page) and "a [b] README.md:1" in words(page)
    assert "<b>" not in page.text and 'href="/tasks/1/source/calc.py"' not in page.text
    views = [asker.get(address) for address in cited.values()]
    assert list(map(marked_lines, views)) == [[1, 2], [2], [1]]
    assert '<span class="tok-keyword">def</span>' in views[0].text
    assert "<script>" not in views[1].text and SECRET not in views[1].text


def test_the_source_view_pages_a_long_file_and_explains_what_it_cannot_show(asker, answered):
    source = f"{answered('In calc.py:2.').get_absolute_url()}source/"
    page = asker.get(f"{source}long.txt?lines=3000-3001")
    assert marked_lines(page) == [3000, 3001]
    assert "lines 2,900 to 4,399 of 5,000" in words(page) and "start=4400" in page.text
    assert "row 5000" in words(asker.get(f"{source}long.txt?start=4400"))
    assert "This is a binary file" in words(asker.get(f"{source}logo.png"))
    assert asker.get(f"{source}calc.py?lines=x").status_code == 400
    for path in ("gone.py", "src", "../calc/calc.py", "./calc.py", "%00", "calc.py%0D"):
        assert asker.get(source + path).status_code == 404, path


def test_a_viewer_opens_only_cited_files_and_gets_no_forms(answered):
    task, viewer = answered("In calc.py:2."), client_of(Role.VIEWER)
    page = viewer.get(task.get_absolute_url())
    assert viewer.get(links(page)["calc.py:2"]).status_code == 200
    assert viewer.get(f"{task.get_absolute_url()}source/README.md").status_code == 404
    assert "coding task" not in words(page)


def test_a_citation_that_does_not_hold_opens_no_file_to_a_viewer(answered):
    task, viewer = answered("In calc.py:99, or README.md:0."), client_of(Role.VIEWER)
    for path in ("calc.py", "README.md"):
        assert viewer.get(f"{task.get_absolute_url()}source/{path}").status_code == 404
        assert viewer.get(f"/api/v1/tasks/{task.pk}/source/", {"path": path}).status_code == 404


def test_the_page_and_the_api_show_the_thread_with_its_open_question(asker, answered):
    task = answered("In calc.py:2 and gone.py:1.")
    address = task.get_absolute_url()
    page = send(asker, f"{address}message/", address, text="And <why>?")
    assert "And <why>? The researcher is working on it." in words(page)
    assert "calc.py:2" in links(page)

    thread = asker.get(f"/api/v1/tasks/{task.pk}/answers/").json()
    assert (thread["commit"], thread["open_question"]) == (task.base_commit, "And <why>?")
    assert [(each["holds"], each["url"]) for each in thread["results"][0]["citations"]] == [
        *((True, f"{address}source/calc.py?lines=2#L2"), (False, None))
    ]
    source = asker.get(f"/api/v1/tasks/{task.pk}/source/", {"path": "calc.py", "start": 2}).json()
    assert (source["lines"], source["total"]) == (["    return a + b"], 2)


def test_one_click_makes_one_coding_task_that_carries_the_answer(asker, answered):
    task = answered("It cannot subtract: calc.py:1-2, gone.py:1.", "A later answer.")
    action = f"{task.get_absolute_url()}answers/{thread_of(task).answers[0].id}/code/"
    first, second = asker.post(action), asker.post(action)

    coding = Task.objects.get(intent="code")
    assert first["Location"] == second["Location"] == coding.get_absolute_url()
    assert (coding.repository, coding.approve_plan) == (task.repository, True)
    assert coding.steps.get().name == "load_context"
    assert f"> {task.text}" in coding.text and "> It cannot subtract" in coding.text
    assert coding.text.endswith("commit:\n- calc.py:1-2") and "later answer" not in coding.text


def test_the_api_starts_a_coding_task_for_each_different_request(asker, answered):
    route = f"/api/v1/tasks/{answered('In calc.py:2.', 'The latest.').pk}/code/"

    def post(client=asker, **fields):
        return client.post(route, fields, content_type="application/json")

    replies = [post(text="Add subtract"), post(text="Add subtract"), post(text="Add divide")]
    assert [reply.status_code for reply in replies] == [201, 200, 201]
    coding = Task.objects.get(pk=replies[1].json()["task_id"])
    assert coding.title == "Add subtract" and "> The latest." in coding.text
    assert "> In calc.py:2." in coding.text
    assert post(answer_id=LARGEST_ID).status_code == 409
    assert post(signed_in(add_user("reader", Role.VIEWER, None))).status_code == 403

    Repository.objects.update(is_added=False)
    for refused in (post(), asker.post(route.replace("code", "message"), {"text": "Why?"})):
        assert "not a repository that Daedalus may use" in refused.json()["detail"]
    assert Task.objects.filter(intent="code").count() == 2
