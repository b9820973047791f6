import pytest

from agents.text.base_mentions import base_mentions


@pytest.mark.parametrize(
    ("text", "name", "is_certain"),
    [
        ("Start from branch dev. Add subtract.", "dev", True),
        ("Add subtract, starting from tag `v1.2`", "v1.2", True),
        ("Add subtract (branch off the release/1.2 branch)", "release/1.2", True),
        ("On branch release/1.2, add subtract", "release/1.2", True),
        ("On the dev branch add subtract", "dev", False),
        ("Fix the typo on branch dev.", "dev", False),
        ("Fix the typo on the dev branch and add a test", "dev", False),
        ("Add subtract\nBase: dev", "dev", False),
        ("Rewrite it, starting from scratch", "scratch", False),
        ("Add subtract. Work on a new branch.", None, False),
        ("Add subtract. Work on the same branch.", "same", False),
        ("Copy the helper from branch dev", None, False),
        ("Make the workflow run on branch dev", None, False),
        ("Add subtract, as on branch dev", None, False),
        ("Add subtract, but don't start from branch dev", None, False),
        ("Fix this:\nOn branch dev\nnothing to commit", None, False),
        ("Fix this:\n```\nStart from branch dev.\n```", None, False),
    ],
)
def test_only_a_base_that_is_plainly_meant_is_read(text, name, is_certain):
    found = [(each.name, each.is_certain) for each in base_mentions(text)]
    assert found == ([(name, is_certain)] if name else [])
