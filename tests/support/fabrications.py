"""A small fabrication, as a model would forge it and as rows."""

from agents.actions.approvals import decide_approval
from agents.engine.locks import locked_database
from agents.features.fabrications.definitions import checked_definition
from agents.features.fabrications.records import propose_version
from agents.text.masking import Secrets
from tests.support.model_server import call
from tests.support.rows import a_repository
from tests.support.team import Team, finish, item

COUNT_LINES = {
    "name": "count_lines",
    "description": "How many lines a file has.",
    "parameters": {
        "type": "object",
        "properties": {"path": {"type": "string"}},
        "required": ["path"],
    },
    "source": 'def run(path):\n    return f"{len(open(path).readlines())} lines"\n',
    "tests": 'from tool import run\n\nopen("two", "w").write("a\\nb\\n")\n'
    'assert run(path="two") == "2 lines"\n',
}


def definition(**changes):
    return checked_definition(COUNT_LINES | changes, Secrets({"the-key-of-this-server"}))


def fabricate(**changes):
    return call("fabricate_tool", **COUNT_LINES | changes)


@locked_database()
def proposed(author, repository="calc", task=None, **changes):
    if isinstance(repository, str):
        repository = a_repository(repository)
    run = {"title": "with the source", "passed": True, "output": "what the tests printed"}
    proof = {"tree": "0" * 40, "sandbox": "bubblewrap", "runs": [run]}
    origin = "forged" if task else "written"
    return propose_version(
        repository, definition(**changes), proof, origin=origin, author=author, task=task
    )


def approved(admin, repository="calc", *, all_repositories=False, **changes):
    version = proposed(admin, repository, **changes)
    decide_approval(admin, version.approval_id, approved=True, all_repositories=all_repositories)
    version.refresh_from_db()
    return version


def coder_who(*replies):
    """A team whose coder gives these replies, then finishes. One may be a function."""

    def coder(request):
        turn = sum(message["role"] == "assistant" for message in request.messages)
        reply = replies[turn] if turn < len(replies) else finish()
        return reply() if callable(reply) else reply

    return Team([item("Look at the calculator")], overrides={"coder": coder})


def results(site):
    """Of the tool calls in the coder's latest request."""
    return [m["content"] for m in site.requests("coder")[-1].messages if m["role"] == "tool"]
