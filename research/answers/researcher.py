"""The agent that answers. None of its tools writes or runs anything."""

from collections.abc import Callable
from typing import Any

from agents.harness.roles import Agent
from agents.harness.tools.closing import FINISH_WITH_ANSWER
from agents.harness.tools.files import READ
from agents.harness.tools.tool import Tool, ToolContext, text, whole_number
from research.answers import history
from research.answers.source import Source

_SHORT = {"maxLength": 500}
_FROM_COMMIT = text("A commit's id or tag, or ID~1 for the one before it. Default: HEAD.")


def researcher(source: Source) -> Agent:
    tools = (*READ, *_history_tools(history.History(source)))
    return Agent("researcher", "Researcher", "planner", tools, FINISH_WITH_ANSWER)


def _history_tools(past: history.History) -> tuple[Tool, ...]:
    log = Tool(
        "git_log",
        "List commits, newest first, as `id date (tags) author: subject`. The filters combine.",
        {},
        {
            "path": text("Only commits that changed this file or folder. Renames are followed."),
            "message": text("Only commits whose message holds this text, in any case.", **_SHORT),
            "code": text("Only commits that added or removed this exact text.", **_SHORT),
            "commit": _FROM_COMMIT,
            "limit": whole_number(
                f"Default {history.USUAL_COMMITS}, up to {history.MOST_COMMITS}."
            ),
            "skip": whole_number("How many to pass over.", 0) | {"maximum": history.MOST_SKIPPED},
        },
        use=_with_paths_from_the_root(past.log),
    )
    blame = Tool(
        "git_blame",
        "Read a file's numbered lines, each under the commit that last changed it.",
        {"path": text("Relative to the repository's root.")},
        {
            "offset": whole_number("The first line to read, from 1.", minimum=0),
            "limit": whole_number(f"Default {history.USUAL_BLAMED}, up to {history.MOST_BLAMED}."),
            "commit": _FROM_COMMIT,
        },
        use=_with_paths_from_the_root(past.blame),
    )
    show = Tool(
        "git_show",
        "Read a commit: its whole message, the first tag that includes it, and its diff.",
        {"commit": text("An id from git_log or git_blame, or HEAD.")},
        {
            "path": text("Only the changes to this file or folder, by the name that it had then."),
            "offset": whole_number("The first line of the output to read, from 1.", minimum=0),
        },
        use=_with_paths_from_the_root(past.show),
    )
    return log, blame, show


def _with_paths_from_the_root(method: Callable[..., str]) -> Callable[..., str]:
    def use(context: ToolContext, **arguments: Any) -> str:
        if arguments.get("path"):
            arguments["path"] = context.files.relative(arguments["path"])
        return method(**arguments)

    return use
