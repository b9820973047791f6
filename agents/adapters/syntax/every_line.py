"""Makes each statement of a shell script count. A shell reports only the last one's exit code.

`set -e` is not enough: it passes over a failed `a && b` and `! a`, and it stops at an old failure,
which would hide a new one after it.
"""

import re
import shlex
from collections.abc import Iterator
from itertools import zip_longest

from tree_sitter import Node

from agents.adapters.syntax.parsing import parse
from agents.text.cleaning import headline

# Failures are noted in a file, which subshells share. flow/evidence/results.py reads it.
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
_BEGINS_WITH_A_COMMAND = (
    *("list", "pipeline", "redirected_statement", "subshell", "compound_statement"),
    *("if_statement", "case_statement"),
)
_ON_ONE_LINE = (
    *("command", "declaration_command", "unset_command", "redirected_statement", "file_redirect"),
)
_LINE_END = re.compile(rb"[ \t]*(#.*)?\n")
_READS_STATUS = re.compile(rb"\$\{?(\?|PIPESTATUS)")
_ONLY_PRINTS = re.compile(rb"(echo|printf)\s")
_LEAVES = re.compile(rb"(exit|continue|break)(\s|$)")
_COUNTS_UP = re.compile(rb"\(\(.*(\+\+|--|[^=!<>]=[^=])")  # `((n++))` is false at 0.
# In `[ -f .env ] && . .env`, the first half is a condition. Before anything else, it is a check.
_CONDITION = re.compile(rb"(\[\[?|test|command -v|which|type|hash)\s")
_PREPARES = re.compile(
    rb"(\.|source|export|unset|cd|rm|mkdir|cp|mv|ln|chmod)\s|\w+=\S*$|[\w./ -]+ install(\s|$)"
)
# After `| grep x` or `| diff - x`, the last program is the judge. These only pass output on.
_FILTER = re.compile(
    rb"(\S*/)?(tee|tail|head|cat|sed|cut|sort|uniq|tr|less|more|ts|xcpretty"
    rb"|grep( -\w+)* -\w*v\w*)(\s|$)"
)
_UNLESS_SIGPIPE = "$(($? == 141 ? 0 : $?))"  # `| head` ends what writes to it.
_SETS_PIPEFAIL = re.compile(rb"\bset .*o +pipefail")
_KILLS = re.compile(rb"\b(p?kill|killall)\s")


def counting_every_line(command: str) -> str:
    """A script that runs `command` to its end, and fails if any statement of it did."""
    source = command.replace("\r\n", "\n").encode(errors="replace")
    while (root := parse("bash", source)) and (ends := _missed_line_ends(root, source)):
        for end in sorted(ends, reverse=True):
            source = source[:end] + b";" + source[end:]
    if root is None or root.has_error:
        return f"set -e; {source.decode()}"
    statements, last = list(_counted(root)), _body(root)[-1:]
    piped = [] if _SETS_PIPEFAIL.search(source) else list(filter(_is_filtered, statements))
    if not piped and statements in ([], last):
        return source.decode()
    edits = []
    for statement in statements:
        start, end = statement.byte_range
        before, status, after = "", "$?", ""
        if statement in piped:
            before, status = f"{_PIPEFAIL.format('-')} || :; ", _UNLESS_SIGPIPE
            after = f"; {_PIPEFAIL.format('+')} || :"
        if statement not in last and (operator := _after_a_condition(statement)):
            before += "! "
            edits.append((*operator.byte_range, "||"))
        label = shlex.quote(headline(_text(statement).decode(), 200))
        edits.append((start, start, f"{{ {before}"))
        edits.append((end, end, f"\ndaedalus_note {status} {label}{after}; }}"))
    for start, end, text in sorted(edits, reverse=True):
        source = source[:start] + text.encode() + source[end:]
    return _SCRIPT.format(script=source.decode())


def _missed_line_ends(root: Node, source: bytes) -> set[int]:
    """Where a command ends although tree-sitter-bash takes the next line for more of its words.

    It does so, with no error, after `a | b | c` and before a line that starts with a backslash.
    """
    ends: set[int] = set()
    waiting = [] if root.has_error else [root]
    while waiting:
        node = waiting.pop()
        waiting += node.named_children
        if node.type in _ON_ONE_LINE:
            words = [child for child in node.children if child.type != "comment"]
            ends.update(w.end_byte for w in words[:-1] if _LINE_END.match(source, w.end_byte))
    return ends


def _counted(root: Node) -> Iterator[Node]:
    """The statements whose exit code the script itself does nothing with."""
    kills = bool(_KILLS.search(_text(root)))  # Then what ran in the background was a server.
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _HOLDS_BODIES:
            is_handled = any(child.type == "||" for child in node.children)
            is_loop = node.type == "while_statement"
            waiting += node.named_children[-1:] if is_handled or is_loop else node.named_children
            continue
        body = _body(node)
        is_awaited = not kills and any(_text(each) == b"wait" for each in body)
        for statement, following in zip_longest(body, body[1:]):
            is_auxiliary = _is_in_background(statement) and not is_awaited
            awaits_the_killed = kills and _text(statement).startswith(b"wait ")
            if statement.type in _CLAUSES:
                waiting.append(statement)
            elif not (is_auxiliary or awaits_the_killed or _is_handled(statement, following)):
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


def _is_in_background(statement: Node) -> bool:
    return statement.next_sibling is not None and statement.next_sibling.type == "&"


def _is_handled(statement: Node, following: Node | None) -> bool:
    is_read = following is not None and _judges_status(following)
    return is_read or _is_a_way_out(statement) or bool(_COUNTS_UP.match(_text(statement)))


def _judges_status(statement: Node) -> bool:
    """Whether it acts on the exit code of the statement before it."""
    if statement.type == "command" and _ONLY_PRINTS.match(_text(statement)):
        return False
    while statement.type in _BEGINS_WITH_A_COMMAND and statement.named_children:
        statement = statement.named_children[0]
    return bool(_READS_STATUS.search(_text(statement)))


def _is_a_way_out(statement: Node) -> bool:
    """`found && exit 1` is false when all is well."""
    if statement.type != "list" or not any(child.type == "&&" for child in statement.children):
        return False
    last = statement.named_children[-1]
    last = (_body(last) or [last])[-1] if last.type == "compound_statement" else last
    return bool(_LEAVES.match(_text(last)))


def _after_a_condition(statement: Node) -> Node | None:
    """The `&&` of a step that prepares something only where a condition holds."""
    if statement.type == "redirected_statement":
        statement = statement.named_children[0]
    if statement.type != "list":
        return None
    condition, operator, action = *statement.children[:2], statement.children[-1]
    is_simple = operator.type == "&&" and condition.type != "list"
    is_a_step = _CONDITION.match(_text(condition)) and _PREPARES.match(_text(action))
    return operator if is_simple and is_a_step else None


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
