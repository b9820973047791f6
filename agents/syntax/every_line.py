"""Makes each statement of a shell script count. A shell reports only the last one's exit code.

`set -e` is not enough: it passes over a failed `a && b` and `! a`, and it stops at an old failure,
which would hide a new one after it.
"""

import re
import shlex
from collections.abc import Iterator
from itertools import zip_longest

from tree_sitter import Node

from agents.rules.text import headline
from agents.syntax.parsing import parse

# Failures are noted in a file, which subshells share. rules/results.py reads the report.
_SCRIPT = """\
daedalus_log="$TMPDIR/.failures-$$"; : >"$daedalus_log"; daedalus_note() {{ \
[ "$1" = 0 ] || printf '%s [Exit code %s from: %s]\\n' "$1" "$1" "$2" >>"$daedalus_log"; \
return "$1"; }}; ( {script}
)
daedalus_status=$?
while read -r daedalus_code daedalus_line; do
    printf '\\n%s\\n' "$daedalus_line"; daedalus_status=$daedalus_code
done <"$daedalus_log"
exit "$daedalus_status"
"""
_PIPEFAIL = "command set {}o pipefail 2>/dev/null"  # An old sh lacks it.
# The token after which a node's statements begin.
_BODIES = {
    "subshell": "(",
    "compound_statement": "{",
    "do_group": "do",
    "if_statement": "then",
    "elif_clause": "then",
    "else_clause": "else",
    "case_item": ")",
}
_HOLDS_BODIES = (
    *("for_statement", "c_style_for_statement", "while_statement", "case_statement"),
    *("redirected_statement", "pipeline", "list"),
)
_CLAUSES = ("elif_clause", "else_clause")
_READS_STATUS = re.compile(rb"\$\{?(\?|PIPESTATUS)")
# `found && exit 1` and `((n++))` are false when all is well.
_NO_VERDICT = re.compile(rb"\(\(.*|.*&&.*\b(exit|continue|break)( \S+)?[;\s}]*", re.DOTALL)
# After `| grep x` or `| diff - x`, the last program is the judge. These only pass output on.
_FILTER = re.compile(
    rb"(tee|tail|head|cat|sed|cut|sort|uniq|tr|less|more|ts|xcpretty|grep( -\w+)* -\w*v\w*)(\s|$)"
)


def counting_every_line(command: str) -> str:
    """A script that runs `command` to its end, and fails if any statement of it did."""
    source = command.replace("\r\n", "\n").encode(errors="replace")
    root = parse("bash", source)
    if root is None or root.has_error:
        return f"set -e; {source.decode()}"
    statements = list(_counted(root))
    piped = [] if b"pipefail" in source else [each for each in statements if _is_filtered(each)]
    if not piped and statements in ([], _body(root)[-1:]):
        return source.decode()
    insertions = []
    for statement in statements:
        label = shlex.quote(headline(_text(statement).decode(), 200))
        after = f"\ndaedalus_note $? {label}"
        if statement in piped:
            insertions.append((statement.start_byte, f"{_PIPEFAIL.format('-')} || :; "))
            after += f"; {_PIPEFAIL.format('+')} || :"
        insertions.append((statement.end_byte, after))
    for position, text in sorted(insertions, reverse=True):
        source = source[:position] + text.encode() + source[position:]
    return _SCRIPT.format(script=source.decode())


def _counted(root: Node) -> Iterator[Node]:
    """The statements whose exit code the script itself does nothing with."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _HOLDS_BODIES:
            is_handled = any(child.type == "||" for child in node.children)
            is_loop = node.type == "while_statement"
            waiting += node.named_children[-1:] if is_handled or is_loop else node.named_children
            continue
        body = _body(node)
        for statement, following in zip_longest(body, body[1:]):
            if statement.type in _CLAUSES:
                waiting.append(statement)
            elif not _is_handled(statement, following):
                waiting.append(statement)
                yield statement


def _body(node: Node) -> list[Node]:
    types = [child.type for child in node.children]
    if node.type == "program":
        start = 0
    elif _BODIES.get(node.type) in types:
        start = types.index(_BODIES[node.type])
    else:
        return []
    return [child for child in node.children[start:] if child.is_named and child.type != "comment"]


def _is_handled(statement: Node, following: Node | None) -> bool:
    is_in_background = statement.next_sibling is not None and statement.next_sibling.type == "&"
    is_read = following is not None and _READS_STATUS.search(_text(following))
    is_guard = statement.type in ("list", "compound_statement") and _NO_VERDICT.fullmatch(
        _text(statement)
    )
    return bool(is_in_background or is_read or is_guard)


def _is_filtered(statement: Node) -> bool:
    """Whether it has pipelines, and none of them ends in a program that judges its input."""
    ends, waiting = [], [statement]
    while waiting:
        node = waiting.pop()
        if node.type == "pipeline":
            ends.append(_text(node.named_children[-1]))
        if node.type in ("list", "pipeline", "redirected_statement", "heredoc_redirect"):
            waiting += node.named_children
    return bool(ends) and all(map(_FILTER.match, ends))


def _text(node: Node) -> bytes:
    return node.text or b""
