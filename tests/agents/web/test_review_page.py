import re
from html import unescape

import pytest
from django.utils.html import strip_tags

from agents.actions.approvals import decide_approval
from agents.models import Repository, Role
from agents.models.comments import LineComment
from agents.web.rendering import diffs
from tests.agents.web.pages import client_of, send, words
from tests.support.gates import PATCH, new_file, pending

ON_A_LINE = {"path": "calc.py", "side": "new", "line": 2, "text": "<b>Too long.</b>"}


@pytest.fixture
def maintainer(db):
    return client_of(Role.MAINTAINER)


@pytest.fixture
def approval(maintainer):
    return pending(maintainer.user)


def code_in(html):
    rows = re.findall(r"</span><code>(.*?)</code></div>", html)
    return [unescape(strip_tags(row)) for row in rows]


def test_split_pairs_each_removed_line_with_what_replaced_it():
    patch = PATCH.replace("b\n+    total", "b\n\\ No newline at end of file\n+    total")
    [file] = diffs.show_diff(patch, split=True).files
    assert [code_in(pair) for pair in file.rows.split('class="halves"')[1:]] == [
        ["def add(a, b):", "def add(a, b):"],
        ["    return a + b", "    total = a + b"],
        [" No newline at end of file", "    return total"],
    ]


def test_the_layout_is_remembered(maintainer, approval):
    here = approval.task.get_absolute_url()
    assert 'class="halves"' not in maintainer.get(here).text
    maintainer.get(f"/approvals/{approval.pk}/files/?layout=split")
    assert 'class="halves"' in maintainer.get(here).text


@pytest.mark.parametrize("limit", [("LINES_AT_ONCE", 4), ("CHARACTERS_AT_ONCE", 30)])
def test_a_large_diff_says_what_is_missing_and_gives_every_line(maintainer, monkeypatch, limit):
    monkeypatch.setattr(diffs, *limit)
    lines = [f"line {number}" for number in range(10)] + ["long " * 20]
    patch = new_file("big", lines) + "@@ -0,0 +20 @@\n+last\n" + new_file("small", ["seen"])
    page = maintainer.get(pending(maintainer.user, diff=patch).task.get_absolute_url())
    assert code_in(page.text) == ["seen"]
    assert "12 of its lines are not loaded" in words(page)
    loaded = []
    while more := re.search(r'href="([^"]+)" data-do="more"', page.text):
        page = maintainer.get(unescape(more[1]))
        loaded.append(code_in(page.text))
    assert len(loaded) > 2
    assert [line for piece in loaded for line in piece] == [*lines, "last"]


@pytest.mark.parametrize(
    ("query", "status"),
    [("file=0", 404), ("file=2", 404), ("file=x", 400), ("file=1&start=-1", 400)],
)
def test_a_file_that_the_diff_lacks_is_refused(maintainer, approval, query, status):
    assert maintainer.get(f"/approvals/{approval.pk}/files/?{query}").status_code == status


def test_a_comment_stays_text_on_the_record_and_beside_the_next_round(maintainer, approval):
    assert maintainer.post(f"/approvals/{approval.pk}/comments/", ON_A_LINE).status_code == 200
    viewer, here = client_of(Role.VIEWER), approval.task.get_absolute_url()
    assert "Too long." not in viewer.get(here).text
    send(maintainer, f"/approvals/{approval.pk}/decide/", decision="rework")
    approval.task.save()  # At the gate again.
    approval.task.approvals.create(type="commit", title=approval.title, diff=PATCH)
    for path in (f"/approvals/{approval.pk}/", here):
        assert "&lt;b&gt;Too long." in viewer.get(path).text


def test_a_refused_comment_is_answered_with_the_reason(maintainer, approval):
    refused = maintainer.post(f"/approvals/{approval.pk}/comments/", ON_A_LINE | {"line": 9})
    assert (refused.status_code, refused["Content-Type"]) == (400, "text/plain; charset=utf-8")
    assert "no line 9" in refused.text


def test_a_refusal_loses_neither_comment_nor_commit_message(maintainer, approval):
    typed = {"decision": "approve", "comment": "Fine.", "message": "Mine\r\n\r\nApproved-by: me"}
    action = f"/approvals/{approval.pk}/decide/"
    page = send(maintainer, action, approval.task.get_absolute_url(), **typed)
    assert "Only Daedalus writes the trailer" in words(page)
    assert ">Fine.</textarea>" in page.text
    assert "\nMine\n\nApproved-by: me</textarea>" in page.text

    decide_approval(maintainer.user, approval.pk, approved=False)
    page = send(maintainer, action, f"/approvals/{approval.pk}/", **typed)
    assert "Your commit message was not used: Mine" in words(page)


def test_the_reason_stands_in_place_of_the_buttons_that_may_not_be_pressed(maintainer, approval):
    Repository.objects.update(second_person_always=True)
    here = approval.task.get_absolute_url()
    own, viewed = maintainer.get(here), client_of(Role.VIEWER).get(here)
    assert re.findall(r'name="decision" value="(\w+)"', own.text) == ["rework", "reject"]
    assert "requires a second person" in words(own)
    assert 'name="decision"' not in viewed.text
    assert "Only its submitter or a maintainer" in words(viewed)


def test_the_api_drafts_rewords_lists_and_deletes(maintainer, approval):
    api, as_json = f"/api/v1/approvals/{approval.pk}", "application/json"
    made = maintainer.post(f"{api}/comments/", ON_A_LINE, as_json).json()
    assert (made["code"], made["is_draft"]) == ("    total = a + b", True)
    maintainer.put(f"{api}/comments/{made['id']}/", {"text": "Shorter."}, as_json)
    assert maintainer.get(f"{api}/comments/").json()["results"] == [made | {"text": "Shorter."}]
    assert maintainer.get(f"{api}/since-last-review/").json() == {"since": None, "diff": PATCH}
    assert maintainer.delete(f"{api}/comments/{made['id']}/").status_code == 204
    assert not LineComment.objects.exists()
