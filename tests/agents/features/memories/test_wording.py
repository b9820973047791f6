import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.features.memories.wording import (
    LONGEST,
    Kind,
    Learnt,
    Source,
    fingerprint,
    learnt_by_model,
    with_fallbacks,
)
from agents.harness.tools.closing import LEARNT_KINDS
from agents.text.relevance import scores, within_budget

_KEYS = st.sampled_from(["kind", "text", "rule", "mistake", "enforcement", "other"])
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(_KEYS, inner),
    max_leaves=15,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(_JSON)
def test_whatever_a_model_sends_yields_a_few_single_lines(sent):
    learnt = [each.fit_to_store(str) for each in learnt_by_model(sent)]

    assert len(learnt) <= 5
    assert all(len(each.text.splitlines()) == 1 and each.kind in Kind for each in learnt)


@pytest.mark.parametrize(
    "sent",
    [
        [{"kind": "Lesson", "text": "Round last."}, 7, {"text": "none"}],
        {"rule": "Round last.", "mistake": "Lost a cent."},
        '[{"kind": "lesson", "text": "Round last.", "mistake": 3}]',
    ],
)
def test_a_lesson_in_nearly_the_right_shape_is_kept(sent):
    assert [(e.kind, e.text) for e in learnt_by_model(sent)] == [("lesson", "Round last.")]


def test_a_secret_is_masked_before_the_text_is_cut():
    text = "x" * (LONGEST["text"] - 12) + " sk-0123456789abcdef and more words after it"

    stored = Learnt(Kind.INSIGHT, Source.AGENT, text).fit_to_store(
        lambda said: said.replace("sk-0123456789abcdef", "[secret]")
    )

    assert len(stored.text) <= LONGEST["text"]
    assert "sk-" not in stored.text


def test_only_what_differs_in_meaning_has_another_fingerprint():
    assert fingerprint("Use the `Decimal` type.") == fingerprint("please use  decimal\ntype")
    assert fingerprint("Use tabs") != fingerprint("Never use tabs")
    assert fingerprint("Compare with ==") != fingerprint("Compare with !=")
    assert fingerprint("Use A, not B") != fingerprint("Use B, not A")


def test_one_lesson_stands_for_one_cause_and_the_other_keeps_its_own_words():
    review = Learnt(Kind.LESSON, Source.REVIEW, "Tidy up.", "Sent back.", "Peer review")
    person = Learnt(Kind.LESSON, Source.PERSON, "Use ints.")
    nod = Learnt(Kind.LESSON, Source.PERSON, "OK, go on.")

    learnt = with_fallbacks([Learnt(Kind.LESSON, Source.AGENT, "No notes.")], [review, person, nod])

    assert learnt == [
        Learnt(Kind.LESSON, Source.AGENT, "No notes.", "Sent back.", "Peer review"),
        person,
    ]


@pytest.mark.parametrize(
    ("query", "related"),
    [
        ("Fix the rounding of invoices", "An invoice is rounded once."),
        ("Speed up parseQuery", "Queries are cached."),
        ("Edit src/db.py.", "Keep it short. src/db.py"),
        ("修复发票金额", "发票不能删除"),
    ],
)
def test_words_names_and_paths_make_a_memory_relevant(query, related):
    found = scores(query, {"related": related, "other": "Always use the logger for this."})

    assert found["related"] > found["other"] == 0


def test_a_large_group_leaves_room_for_the_others():
    sizes = dict.fromkeys("abcdx", 10)

    assert within_budget(["abcd", "", "x"], sizes, 30) == ["a", "x", "b"]


def test_a_lesson_never_takes_the_place_of_a_persons_words():
    person = Learnt(Kind.LESSON, Source.PERSON, "Never print.", "A person had to correct it.")
    unrelated = Learnt(Kind.LESSON, Source.AGENT, "Read files before editing them.")

    assert with_fallbacks([unrelated], [person]) == [unrelated, person]


def test_every_kind_that_models_are_offered_can_be_stored():
    assert tuple(Kind) == LEARNT_KINDS
