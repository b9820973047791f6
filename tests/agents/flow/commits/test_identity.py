import re
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.flow.commits.identity import branch_name

DAY = date(2030, 1, 2)
seeded = settings(derandomize=True, database=None, deadline=None)


@pytest.mark.parametrize(
    ("text", "slug"),
    [
        ("Fix the café's search box!", "fix-the-cafe-s-search-box"),
        ("修复搜索框的bug", "xiu-fu-sou-suo-kuang-de-bug"),
        ("Исправить поиск", "ispravit-poisk"),
        ("Größe ändern", "grosse-andern"),
        ("?!", "task"),
        (
            "Add a word that would be cut in the middlemost part",
            "add-a-word-that-would-be-cut-in-the",
        ),
    ],
)
def test_a_branch_is_named_for_the_day_and_the_task(text, slug):
    assert branch_name(text, DAY, ()) == f"feature/2030-01-02-{slug}"


@seeded
@given(st.text())
def test_any_text_gives_a_plain_free_branch_name(text):
    first = branch_name(text, DAY, ())

    assert re.fullmatch(r"feature/2030-01-02(-[a-z0-9]+)+", first)
    assert branch_name(text, DAY, {first}) == f"{first}-2"
