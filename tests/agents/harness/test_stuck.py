import pytest

from agents.harness.stuck import (
    Turn,
    act_of,
    outcome_of,
    reason_to_ask,
    reason_to_nudge,
    reason_to_pause,
)


def turn(command, result, files="same"):
    arguments = command if isinstance(command, dict) else {"command": command}
    act = act_of("a_tool", arguments, result, files)
    return Turn(acts={act}, outcomes={outcome_of(arguments, result, files)})


def first(reason, play):
    """The number of the reply after which there is such a reason."""
    turns = [play(number) for number in range(60)]
    return next((count for count in range(1, 61) if reason(turns[:count])), None)


@pytest.mark.parametrize(
    ("play", "nudged", "asked"),
    [
        (lambda n: turn("echo noop", "noop"), 3, 6),
        (lambda n: turn("pytest", f"{'F' * 400} in 0.{n}s at 10:00:{n:02}"), 3, 6),
        (lambda n: turn("ab"[n % 2], "AB"[n % 2]), 5, 11),
        (lambda n: turn("abc"[n % 3], "ABC"[n % 3]), 7, 13),
        (lambda n: turn(f"echo try {n}", f"try {n}"), 6, 11),
        (lambda n: turn("ls" + " " * n, "a.py"), 6, 11),
        (lambda n: turn({"path": "./" * n + "a.py"}, "1\tx = 1"), 6, 11),
        (lambda n: turn(f"write {n % 2}", "Wrote it.", files=f"tree {n % 2}"), 5, 11),
        (lambda n: Turn(acts={f"a new edit that fails {n}"}), 5, 10),
    ],
)
def test_going_nowhere_draws_a_nudge_and_then_a_question(play, nudged, asked):
    assert (first(reason_to_nudge, play), first(reason_to_ask, play)) == (nudged, asked)


@pytest.mark.parametrize(
    "play",
    [
        lambda n: turn("edit" if n % 2 else "pytest", "1 failed", files=f"tree {n // 2}"),
        lambda n: turn(f"cat part_{n}.csv", f"{n}," * 200),
        lambda n: turn({"path": f"c{n}.py"}, f"1\tPORT = {8000 + n}"),
        lambda n: turn({"path": f"service{n}/Procfile"}, "1\tweb: serve"),
        lambda n: turn({"path": "a.csv", "offset": n + 1}, f"{n + 1}\t{n}"),
        lambda n: turn(f"cat c{n}.py", f"PORT = {8000 + n}"),
        lambda n: turn({"pattern": f"{8000 + n}"}, f"c{n}.py:1:PORT = {8000 + n}"),
    ],
)
def test_work_that_changes_files_or_reads_new_ones_is_left_alone(play):
    assert first(reason_to_nudge, play) is first(reason_to_ask, play) is None


def test_even_endless_novelty_ends_in_a_question():
    turns = [turn("echo x >> log", "", files=str(number)) for number in range(100)]
    assert reason_to_ask(turns) is reason_to_pause(99) is None
    assert "100 model calls" in reason_to_pause(len(turns))
