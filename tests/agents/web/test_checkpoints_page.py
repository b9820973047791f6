import shutil

import pytest

from agents.models import Task
from agents.queries.history import checkpoints_of
from tests.agents.web.pages import send, words
from tests.support.team import Team, item, write

pytestmark = pytest.mark.slow


@pytest.fixture
def task(at_gate):
    return at_gate


def url_of(task):
    return f"{task.get_absolute_url()}checkpoints/"


def travel(client, task, checkpoint, way, **fields):
    back = f"{url_of(task)}?at={checkpoint.pk}"
    return send(client, f"{url_of(task)}{checkpoint.pk}/{way}/", back=back, **fields)


def test_a_task_with_no_checkpoint_says_when_they_are_taken(admin, site):
    assert "No checkpoints yet" in words(admin.get(url_of(site.submit())))


def test_one_checkpoint_shows_what_it_changed_and_the_conversation(admin, site, task):
    page = words(admin.get(url_of(task), {"at": site.checkpoint(task, "After coding").pk}))
    assert "subtract.py added +2" in page
    assert "The coder's conversation" in page
    assert "path: subtract.py" in page


def test_two_checkpoints_are_compared_from_older_to_newer(admin, task):
    first, *_, last = checkpoints_of(task)
    for at, against in ((first, last), (last, first)):
        page = words(admin.get(url_of(task), {"at": at.pk, "against": against.pk}))
        assert f"Changes from checkpoint {first.pk} to {last.pk} +2" in page


def test_a_checkpoint_of_another_task_or_nonsense_is_not_found(admin, site, task):
    other = site.submit()
    for at in (checkpoints_of(task)[0].pk, "x", -1, 10**30):
        assert admin.get(url_of(other), {"at": at}).status_code == 404


def test_a_lost_store_is_explained_in_place_of_the_diff(admin, task):
    shutil.rmtree(task.repository.store_directory)
    page = admin.get(url_of(task))
    assert page.status_code == 200
    assert 'class="notice error"' in page.text


def test_a_rewind_tells_the_agent_and_marks_what_it_left_behind(admin, site, task):
    assert "left behind" not in words(admin.get(url_of(task)))
    travel(admin, task, site.checkpoint(task, "After planning"), "rewind", note="Use ints.")
    site.work(task)
    assert "Use ints." in site.requests("coder")[-1].text
    assert "left behind by a rewind" in words(admin.get(url_of(task)))


def test_restoring_files_sends_the_task_back_to_its_coder(admin, site, task):
    checkpoint = site.checkpoint(task, "After planning")
    assert "Restored the files" in words(travel(admin, task, checkpoint, "restore"))
    task = Task.objects.get()
    assert (task.phase, task.snapshot_tree) == ("coding", checkpoint.tree)


def test_a_fork_is_shown_beside_its_source(admin, site, task):
    site.model.script = Team([item("Add subtract", write("minus.py", "MINUS = 1\n"))])
    travel(admin, task, site.checkpoint(task, "After planning"), "fork", model="openai/other")
    fork = site.work(task.forks.get())
    source, _, forked = words(admin.get(f"/tasks/{fork.pk}/compare/")).partition("Fork #")
    assert ("subtract.py" in source, "minus.py" in source) == (True, False)
    assert ("subtract.py" in forked, "minus.py" in forked) == (False, True)
    assert "openai/other" in forked
    assert admin.get(f"/tasks/{task.pk}/compare/").status_code == 404


def test_a_refused_fork_keeps_its_note_and_model(admin, task):
    page = travel(admin, task, checkpoints_of(task)[1], "fork", note="My note.", model="m" * 201)
    assert "name is too long" in words(page)
    assert page.text.count(">My note.</textarea>") == 1
    assert f'value="{"m" * 201}"' in page.text


def test_a_long_list_opens_at_the_page_of_the_checkpoint_shown(admin, task, monkeypatch):
    monkeypatch.setattr("agents.web.views.checkpoints.CHECKPOINTS_PER_PAGE", 2)
    every = list(checkpoints_of(task))

    def listed(**query):
        return list(admin.get(url_of(task), query).context["listed"])

    assert listed()[-1] == every[-1]
    assert listed(at=every[1].pk) == every[:2]
    assert listed(at=every[2].pk) == every[2:4]
    assert listed(at=every[2].pk, page=1) == listed(at=every[2].pk, page="x") == every[:2]
    assert f"?at={every[2].pk}&amp;page=1" in admin.get(url_of(task), {"at": every[2].pk}).text
