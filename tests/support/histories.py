"""Conversations written straight into a task's history, for tests of what reads them."""

import json

from agents.engine.history.entries import append_entry
from agents.models import Entry


def say(task, role, content, conversation="coder:0:1:", **details):
    message = {"role": role, "content": content}
    kind = Entry.Kind.NOTE if "words" in details else Entry.Kind.PROMPT
    append_entry(task, kind, conversation=conversation, message=message, details=details)


def use(task, name, arguments, result="Done.", conversation="coder:0:1:"):
    """`arguments` may be JSON text. With no `result`, the call is still open."""
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    function = {"name": name, "arguments": written}
    call = {"id": f"call-{task.head_id}", "type": "function", "function": function}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    details = {"model": "a-model"}
    append_entry(task, "reply", conversation=conversation, message=message, details=details)
    if result is not None:
        message = {"role": "tool", "tool_call_id": call["id"], "content": result}
        details = {"closing": arguments} if name == "finish" else {}
        append_entry(task, "result", conversation=conversation, message=message, details=details)
    task.save()


def hand_in(task, result="Done.", arguments=None):
    """A coder's whole first attempt."""
    say(task, "system", "You write code.")
    say(task, "user", task.text)
    use(task, "list_files", arguments or {}, result)
    use(task, "finish", {"summary": "Did it."})
    return task
