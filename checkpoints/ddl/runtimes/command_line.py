"""Reading an agent's command line: which options it has, and which to repeat when resuming."""

from collections.abc import Iterator
from itertools import takewhile

# Each option's names, joined by spaces, and how many values it takes.
Options = dict[str, int]
MANY = -1


def split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The words before `--`, and the rest, which holds no options."""
    before = list(takewhile(lambda word: word != "--", arguments))
    return before, arguments[len(before) :]


def groups(arguments: list[str], options: Options) -> Iterator[tuple[str, list[str]]]:
    """Each option, as its key in `options` and its words. Any other word comes alone, with ""."""
    keys = {name: key for key in options for name in key.split()}
    words, rest = split(arguments)
    while words:
        key = keys.get(words[0].partition("=")[0], "")
        count = options[key] if words[0] in keys else 0
        if count == MANY:
            count = len(list(takewhile(lambda word: not word.startswith("-"), words[1:])))
        yield key, words[: count + 1]
        words = words[count + 1 :]
    yield from (("", [word]) for word in rest)


def only(arguments: list[str], options: Options) -> list[str]:
    return [word for key, words in groups(arguments, options) if key for word in words]


def take(arguments: list[str], names: str) -> tuple[list[str], list[str]]:
    """Split off one option. Returns the other arguments, and each of the option's values."""
    others, values = [], []
    for key, words in groups(arguments, {names: 1}):
        if key:
            values.append(words[1] if words[1:] else words[0].partition("=")[2])
        else:
            others += words
    return others, values


def operands(arguments: list[str], options: Options) -> list[str]:
    """The words that are neither an option nor the value of one in `options`."""
    alone = (words[0] for key, words in groups(split(arguments)[0], options) if not key)
    return [word for word in alone if not word.startswith("-")]


def unless_given(earlier: list[str], arguments: list[str], options: Options) -> list[str]:
    """The `earlier` options that `arguments` do not set again: agents refuse a repeated one."""
    given = {key for key, _ in groups(arguments, options) if key}
    return [word for key, words in groups(earlier, options) if key not in given for word in words]
