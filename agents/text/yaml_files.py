"""A YAML file that a person wrote: its text, and the line and cause of what is wrong with it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import yaml

from agents.text.decoding import exact_text
from agents.text.yaml_limits import TOO_DEEP, TooMuchYaml


class BrokenFile(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@contextmanager
def yaml_text(data: bytes, *, to_the_letter: bool = False) -> Iterator[str]:
    """Yield a YAML file's text. Parse errors within the block become BrokenFile.

    Stray white space is mended, unless the file holds code that must arrive `to_the_letter`.
    """
    try:
        text = exact_text(data)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise BrokenFile(line, "This is not UTF-8: save the file as UTF-8.") from error
    if not to_the_letter:
        text = text.replace("\N{NO-BREAK SPACE}", " ")  # As pasted from a web page.
        text = "\n".join(line.rstrip() for line in re.split(r"\r\n?|\n", text))
    try:
        yield text
    except TooMuchYaml as error:
        raise BrokenFile(error.line, str(error.problem)) from error
    except yaml.MarkedYAMLError as error:
        # What was left open is found only later, so the fault is where it began.
        context = error.context or ""
        opened = isinstance(error, yaml.scanner.ScannerError) and "plain" not in context
        opened = opened or "flow" in context
        mark = (opened and error.context_mark) or error.problem_mark
        fix = "check quotes and colons, and indent with spaces"
        cause = f"This is not valid YAML ({error.problem}): {fix}."
        if "nesting depth" in cause:  # libyaml looks ahead, and can reach its own limit first.
            cause = TOO_DEEP
        raise BrokenFile(mark.line + 1 if mark else 1, cause) from error
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise BrokenFile(line, "There is a control character: remove it.") from error


def line_of(node: yaml.Node | yaml.Event) -> int:
    return int(node.start_mark.line) + 1 if node.start_mark else 1
