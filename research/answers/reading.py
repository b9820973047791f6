"""Which lines of the pinned commit the researcher's tools have shown it."""

import posixpath
import re
from collections import defaultdict

from agents.adapters.files.places import WORKSPACE_IN_SANDBOX
from agents.harness.tools.tool import arguments_of
from agents.models import Entry

_NUMBERED = re.compile(r"^(\d{1,9})\t", re.MULTILINE)
_HIT = re.compile(r"^(.+?):(\d{1,9}): ", re.MULTILINE)


def lines_read(entries: list[Entry]) -> dict[str, set[int]]:
    read: dict[str, set[int]] = defaultdict(set)
    calls = {}
    for entry in entries:
        calls.update({call["id"]: call for call in entry.message.get("tool_calls") or []})
        if entry.kind != Entry.Kind.RESULT or entry.details.get("failed"):
            continue
        call, result = calls[entry.message["tool_call_id"]], entry.message["content"]
        tool, arguments = call["function"]["name"], arguments_of(call)
        if tool == "search_in_repo":
            for path, number in _HIT.findall(result):
                read[path].add(int(number))
        elif tool in ("read_file", "git_blame") and arguments.get("commit", "") in ("", "HEAD"):
            path = posixpath.normpath(arguments["path"].removeprefix(f"{WORKSPACE_IN_SANDBOX}/"))
            read[path].update(map(int, _NUMBERED.findall(result)))
    return read
