"""What a README says in words."""

import re

_LONGEST_READ = 100_000
_LONGEST_LINE = 2000
_MOST_LINES_OF_CODE = 4  # Enough for a command, and too few for an example.
_FENCE = re.compile(r"\s*(```|~~~)")
_TARGET = r"(?:\([^()]*\)|\[[^\[\]]*\])"
_PICTURE_OR_TAG = re.compile(rf"!\[[^\[\]]*\]{_TARGET}?|</?[A-Za-z][^<>]*>|&nbsp;")
_LINK = re.compile(rf"\[([^\[\]]*)\]{_TARGET}")
# Link definitions, tables of contents, and reStructuredText's directives, options and badges.
_NO_PROSE = re.compile(
    r"\s*(?:\[[^\]]+\]:\s|(?:[-*+]|\d+\.) \[[^\]]*\]\(#|\.\. |:[\w-]+:(?:\s|$)|(?:\|[\w-]+\| ?)+$)"
)
_PADDING = re.compile(r"(?<=\S) {2,}")  # It can be most of a table.
_BULLET = re.compile(r"\s*(?:[-*+]|\d+\.) ")


def prose_of(readme: str, characters: int) -> str:
    """The start of a README, without badges, markup, addresses and long examples."""
    text = re.sub(r"<!--.*?(?:-->|\Z)", "", readme[:_LONGEST_READ], flags=re.DOTALL)
    kept: list[str] = []
    code: list[str] = []
    fence = ""
    for whole in [*text.splitlines(), "."]:  # The last ends any indented code.
        line = whole[:_LONGEST_LINE].rstrip()
        if fence:
            fence = "" if line.lstrip().startswith(fence) else fence
            code += [f"    {line}"] if fence else []
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif not line or _NO_PROSE.match(line):
            continue
        elif line.startswith(("    ", "\t")) and not (_BULLET.match(line) or "<" in line[:12]):
            code.append(line)
        else:
            kept += code if len(code) <= _MOST_LINES_OF_CODE else []
            code = []
            words = _LINK.sub(r"\1", _PICTURE_OR_TAG.sub("", line)).rstrip()
            words = _PADDING.sub(" ", words)
            kept += [words] if re.search(r"\w", words) else []
    return "\n".join(kept)[:characters]
