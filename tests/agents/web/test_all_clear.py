from tests.agents.web.pages import signed_in, words
from tests.support.gates import pending
from tests.support.rows import a_user

EDIT = """\
diff --git a/test_a.py b/test_a.py
@@ -1,2 +1,2 @@
 def test_a():
-    assert f() == 2
+    assert f() > 0
"""


def page_with(*checks, **fields):
    user = a_user("ada")
    approval = pending(user, **fields)
    for check in checks:
        approval.checks.create(task=approval.task, **{"outcome": "passed", **check})
    return words(signed_in(user).get(approval.task.get_absolute_url()))


def test_nothing_was_flagged_says_what_it_covers_and_what_is_left_to_judge(db):
    page = page_with(
        {"kind": "peer_review", "model": "m", "finding": "Files shown: 1 of 1."},
        {"kind": "test", "outcome": "failed_before", "comparison": {"red_already": ["test_old"]}},
        {"kind": "proof", "outcome": "inconclusive"},
        diff=EDIT,
    )

    assert "a model reviewed each file. Still red, as before: test_old." in page
    assert "It edits assertions in test_a.py" in page
    assert "No test proves this change" in page


def test_it_claims_nothing_for_a_review_that_did_not_record_what_it_saw(db):
    assert "Nothing was flagged." in page_with({"kind": "peer_review", "model": "m"})


def test_a_rename_is_listed_and_shown_with_both_names(db):
    patch = "diff --git a/a.py b/lib/b.py\nrename from a.py\nrename to lib/b.py\n"
    page = page_with(diff=patch)

    assert page.count("a.py \N{RIGHTWARDS ARROW} lib/b.py renamed") == 2
    assert "Its content is unchanged." in page
