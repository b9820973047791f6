import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.chat.compaction import (
    CUT_SECTIONS,
    KEPT_SECTIONS,
    Kind,
    Part,
    digest,
    plan_compaction,
    size_of,
    summary_part,
    transcript,
)
from agents.adapters.providers.traits import corrected_estimate, estimate_tokens
from agents.harness.prompts import prompt_folders
from tests.support.model_wires import check_history

TASK = "Add subtract.\n# Keep this heading\n" + "Every word counts. " * 100


def said(text, kind, role="user"):
    return Part({"role": role, "content": text}, kind)


def opening(facts="", diff=""):
    assignment = f"# The request\n{TASK}\n\n# The diff\n{diff}\n\n# The plan\n1. Subtract\n"
    return [said(f"You code.\n{facts}", Kind.OPENING, "system"), said(assignment, Kind.OPENING)]


def turn(number, *results, kind=Kind.WORK):
    function = {"name": "read_file", "arguments": json.dumps({"question": f"f{number}.py"})}
    ids = [f"c{number}_{index}" for index in range(len(results))]
    calls = [{"id": each, "function": function} for each in ids]
    reply = {"role": "assistant", "content": "", "tool_calls": calls, "thinking_blocks": ["signed"]}
    answers = zip(ids, results, strict=True)
    return [Part(reply)] + [
        Part({"role": "tool", "tool_call_id": each, "content": text}, kind)
        for each, text in answers
    ]


def work(count):
    return [part for number in range(count) for part in turn(number, f"file {number}\n" * 200)]


def compacted(parts, room=None, refused=False):
    plan = plan_compaction(parts, room=room, refused=refused, task=TASK)
    if plan is None:
        return parts
    summary = [summary_part(plan, "")] if plan.old else []
    return plan.kept + summary + plan.recent


def text_of(parts):
    return "\n".join(part.text for part in parts)


def test_a_conversation_that_fits_is_left_alone():
    assert plan_compaction(opening() + work(3), room=5000, refused=False, task=TASK) is None


def test_task_words_latest_feedback_and_recent_work_outlive_two_compactions():
    parts = [
        *opening(),
        *turn("q", "Use floats.", kind=Kind.WORDS),
        said("Old feedback.", Kind.FEEDBACK),
        said("Name it minus.", Kind.WORDS),
        said("New feedback.", Kind.FEEDBACK),
    ]

    after = compacted(compacted(parts + work(20), 5000) + work(40)[40:], 5000)

    assert after[:2] == opening()
    assert [part.text for part in after[2:5]] == [
        "You asked: fq.py\nThe person answered: Use floats.",
        "Name it minus.",
        "New feedback.",
    ]
    assert [part.kind for part in after].count(Kind.SUMMARY) == 1
    assert after[-1] == work(40)[-1]
    assert not any("thinking_blocks" in part.message for part in after)
    assert size_of(after) < 3500


def test_one_huge_result_is_shortened_and_needs_no_summary():
    parts = opening() + turn(1, "first\n" + "x" * 100_000 + "\nlast")

    plan = plan_compaction(parts, room=5000, refused=False, task=TASK)

    assert (plan.old, plan.shortens_opening) == ([], False)
    assert 3000 < plan.size < 5000
    assert plan.recent[-1].text.startswith("first")
    assert "last\n[Shortened" in plan.recent[-1].text


def test_a_first_prompt_that_is_too_long_loses_facts_and_diff_but_not_task_or_plan():
    after = compacted(opening("fact\n" * 9000, "+line\n" * 9000), room=4000)

    assert size_of(after) <= 4000
    assert all(each in text_of(after) for each in ("You code.", TASK, "# The plan\n1. Subtract"))


def test_the_role_the_item_the_plan_and_peoples_words_are_never_cut():
    long = "Some detail.\n# A heading of its own\n" + "More detail. " * 300
    role = f"You code. {long}"
    headings = ("What the person has said since", "Your item (1 of 2)", "The plan's other items")
    words, item, plan = (f"# {heading}\n{long}\n" for heading in headings)
    read = "# What the planner read\n" + "1\tx = 1\n" * 900
    parts = [
        said(f"{role}\n## Its conventions\n" + "Be careful.\n" * 900, Kind.OPENING, "system"),
        said(f"# The person's request\n{TASK}\n{words}{item}{plan}{read}", Kind.OPENING),
        said("It failed.\n" * 900 + words, Kind.FEEDBACK),
    ]

    for _ in range(8):
        parts = compacted(parts, refused=True)

    assert role in parts[0].text and words in parts[2].text
    assert f"{TASK}\n{words}{item}{plan}" in parts[1].text
    assert all(text_of(parts).count(each) < 200 for each in ("Be careful", "x = 1", "It failed"))


def test_every_section_of_an_assignment_is_either_kept_or_cut():
    others = ("architecture", "repository", "commands")
    paths = [path for folder in prompt_folders() for path in folder.glob("*/*.md")]
    text = "\n".join(path.read_text() for path in paths if path.stem not in others)
    headings = re.findall(r"(?m)^# .*", text)

    assert headings
    assert [each for each in headings if not each.startswith(KEPT_SECTIONS + CUT_SECTIONS)] == []


def test_refusal_after_refusal_shrinks_the_work_then_the_opening_and_then_gives_up():
    parts, sizes = opening("fact\n" * 1000) + work(10), []
    while (after := compacted(parts, refused=True)) is not parts:
        sizes.append((size_of(after[:2]), size_of(after[2:])))
        parts = after

    assert sizes[0][0] == size_of(opening("fact\n" * 1000)) > sizes[-1][0]
    assert len(sizes) <= 8
    assert TASK in text_of(parts)


def test_what_the_summariser_reads_and_the_digest_keep_to_their_room():
    parts = work(200) + turn("x", "語" * 50_000)
    assert estimate_tokens([{"content": transcript(parts, 3000)}]) <= 3010
    assert estimate_tokens([{"content": digest(parts, 300)}]) <= 310
    assert "- read_file(f199.py) gave: file 199" in digest(parts, 300)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.integers(0, 30_000), max_size=3), max_size=25), st.integers(2000, 20_000)
)
def test_calls_keep_their_results_and_people_their_words(turns, room):
    parts = opening()
    for number, sizes in enumerate(turns):
        results = ("r" * size for size in sizes)
        parts += turn(number, *results) if sizes else [said(f"Note {number}.", Kind.WORDS)]

    after = compacted(parts, room)

    check_history([part.message for part in after])
    assert [p for p in after if p.kind == Kind.WORDS] == [p for p in parts if p.kind == Kind.WORDS]
    assert size_of(after) <= room * 1.12


def test_an_estimate_follows_what_the_provider_last_counted():
    assert corrected_estimate(1100, last_estimate=1000, last_count=1500) == 1600
    assert corrected_estimate(100, last_estimate=1000, last_count=1500) == 200
    assert corrected_estimate(1000, last_estimate=1000, last_count=5) == 700
