import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.text.python_parsers import parse_ini, parse_python, parse_toml, quietly


def test_a_doubtful_escape_is_parsed_without_a_warning():
    with warnings.catch_warnings(action="error"):
        assert parse_python(r"pattern = '\d'").body


def test_threads_that_parse_at_once_leave_the_warning_filters_as_they_were():
    before = list(warnings.filters)
    second_is_in, first_is_out = threading.Event(), threading.Event()

    def second():
        with quietly():
            second_is_in.set()
            first_is_out.wait()

    with ThreadPoolExecutor() as pool:
        with quietly():
            pool.submit(second)
            second_is_in.wait(0.1)  # Its chance to overlap.
        first_is_out.set()
    assert warnings.filters == before


@pytest.mark.parametrize("part", ["a", '"a.\\"b"', " 'a' "])
@pytest.mark.parametrize("line", ["{} = 1", "[{}]", "[[{}]]", "x = {{b = 1, {} = 1}}"])
def test_a_toml_key_of_endless_parts_is_refused_unread(line, part):
    assert parse_toml(line.format(".".join([part] * 50)))
    with pytest.raises(ValueError, match="over 50 parts"):
        parse_toml(line.format(".".join([part] * 51)))


def test_an_ini_file_cannot_multiply_its_own_work():
    assert parse_ini(f"[a]\nb{' ' * 1000}c = 1\n{' ' * 30}2")["a"] == {"b c": "1\n2"}
    with pytest.raises(ValueError, match="20,000 lines"):
        parse_ini("x\n" * 30_000)
    with pytest.raises(ValueError, match="too many defaults"):
        parse_ini("".join(f"[DEFAULT]\nk{n} = 1\n[s{n}]\n" for n in range(200)))
