import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.sandbox.output import BoundedOutput


def shown(text, size=10**6):
    output, data = BoundedOutput(), text.encode()
    for start in range(0, len(data), size):
        output.add(data[start : start + size])
    output.add(b"")
    return output.text()


def frames(pattern):
    return "".join(pattern.format(number) for number in range(1, 3001))


@pytest.mark.parametrize(
    ("written", "left"),
    [
        (frames("\rfetched {}") + "\ndone\n", "fetched 3000\ndone\n"),
        (frames("fetched {}\r"), "fetched 3000"),
        (frames("\x1b[2K\x1b[1G\x1b[32m{}\x1b[0m"), "3000"),
        ("top\na\nb\n" + frames("\x1b[2Aa {0}\x1b[K\nb {0}\x1b[K\n"), "top\na 3000\nb 3000\n"),
        ("top\n\n" + frames("\x1b[1F\x1b[J{}\n"), "top\n3000\n"),
        ("top\n\x1b7" + frames("\x1b8{}"), "top\n3000"),
        ("wait |" + "\b/\b-" * 3000 + "\bok", "wait ok"),
        ("a long line\rshort\x1b[K\n12345\rab\n", "short\nab345\n"),
        ("one\r\ntwo\r\n\r\n", "one\ntwo\n\n"),
        ("\x1b[?25l\x1b]8;;file:///a\x1b\\link\x1b]8;;\x07\x1b(B\x1b[?25h", "link"),
        ("FAILED\n\x1b[2J\x1b[Hall is well", "FAILED\nall is well"),
    ],
    ids=range(11),
)
def test_output_is_what_a_terminal_would_show(written, left):
    assert shown(written) == left


PIECES = ["ab", "é", "\n", "\n" * 60, "\r", "\b", "\x1b[K", "\x1b[3A", "\x1b[31m", "\x1b]0;t\x1b\\"]


@settings(derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.integers(1, 9))
def test_it_does_not_depend_on_how_the_output_was_cut_up(text, size):
    assert shown(text, size) == shown(text)


@settings(derandomize=True, database=None)
@given(st.lists(st.sampled_from(["a", "\t", " ", "\n", "\n" * 70, "x" * 900]), max_size=30))
def test_plain_text_stays_as_it_is(pieces):
    assert shown("".join(pieces), 700) == "".join(pieces)
