from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.flow.second_person import Policy, parse_paths
from agents.refusals import Refusal


def guards(paths, file):
    return bool(Policy(paths=paths).reason([], [file]))


@pytest.mark.parametrize(
    ("pattern", "guarded", "free"),
    [
        ("src/auth/", "src/auth/deep/login.py", "src/authors.py"),
        ("src/auth/", "src/auth", "lib/src/auth/login.py"),
        ("./src/auth", "src/auth/login.py", "src/other.py"),
        ("migrations/", "shop/migrations/0001.py", "shop/migrations.py"),
        ("/Makefile", "Makefile", "docs/Makefile"),
        ("*.sql", "db/Schema.SQL", "db/schema.sql.md"),
        ("src/**/keys.py", "src/a/b/keys.py", "keys.py"),
        ("src/*", "src/a/b.py", "tests/a.py"),
        ("*.[ch]", "lib/x.h", "lib/x.o"),
        ("app/[id]/", "app/[id]/page.tsx", "app/page.tsx"),
        ("app/[z-a]", "app/[z-a]/page.tsx", "app/b"),
        ("my?notes/", "my notes/a\nb.md", "notes/a.md"),
        ("caf\u00e9/", "cafe\u0301/menu", "cafe/menu"),
        ("*.sql", "a\nb/c.sql", "a\nb/c"),
    ],
)
def test_a_pattern_guards_what_its_writer_means(pattern, guarded, free):
    assert (guards(pattern, guarded), guards(pattern, free)) == (True, False)


def test_a_list_as_people_save_it_reads_like_a_clean_one():
    saved = "\ufeff# Money\r\n  billing/ \t\r\n\r\n*.sql  # and its tables\r"
    assert parse_paths(saved) == ["billing/", "*.sql"]
    assert not guards("# Nothing yet", "a.py")


@pytest.mark.parametrize(
    "line",
    [
        *("src\\auth", "*.{js,ts}", "a/, b/", "src/ @team", "- src/", '"src/"', "!docs/"),
        *("../x", "~/calc/src", "C:/calc", "^src/.*", "src/\u200b", "x" * 301),
    ],
)
def test_a_line_that_would_guard_nothing_is_refused_by_its_number(line):
    with pytest.raises(Refusal, match=r"^Line 2 "):
        parse_paths(f"ok/\n{line}")


def test_too_many_patterns_are_refused():
    with pytest.raises(Refusal, match="over 200"):
        parse_paths("a\n" * 201)


def test_only_the_chosen_triggers_count():
    policy = Policy(triggers=["secret"])
    assert policy.reason(["commit", "large_diff"], ["a.py"]) == ""
    assert policy.reason(["commit", "secret"], ["a.py"]) == "a change with the trigger secret"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("ab/*?[]!-^.#()+$:", max_size=12), st.text("ab/.[", min_size=1, max_size=8))
def test_no_accepted_pattern_breaks_or_weakens_the_others(pattern, file):
    with suppress(Refusal):
        guards(pattern, file)
        assert guards(f"keys/\n{pattern}", "keys/a")
