"""The tools that end a role's turn, and the one that hands it to a person."""

from dataclasses import replace
from typing import Any

from agents.adapters.shell.command_policy import command_refusal
from agents.flow.plan_limits import MOST_ITEMS
from agents.flow.table import ROUTED
from agents.harness.tools.tool import Arguments, Tool, text

LEARNT_KINDS = ("architecture", "style", "insight", "lesson")

_NOT_BLANK: dict[str, Any] = {"minLength": 1}
_LEARNT = {
    "type": "array",
    "description": "What other tasks here should know and you were not told. Usually nothing.",
    "items": {
        "type": "object",
        "properties": {
            "kind": text(enum=list(LEARNT_KINDS)),
            "text": text("One sentence that stands alone."),
            "mistake": text("Of a lesson."),
            "enforcement": text("What catches the mistake."),
        },
        "required": ["kind", "text"],
    },
}


class _HandIn(Tool):
    """A closing tool that leaves `learnt` unchecked, so that no finished work is refused for it."""

    def problem_with(self, arguments: Arguments) -> str | None:
        return super().problem_with({k: v for k, v in arguments.items() if k != "learnt"})


def _rework_needs_reasons(arguments: Arguments) -> str | None:
    if arguments["verdict"] == "rework" and not arguments.get("comments", "").strip():
        return "A rework verdict needs comments that say what to change."
    return None


def _refused_verify(arguments: Arguments) -> str | None:
    refusals = (command_refusal(item.get("verify", "")) for item in arguments["items"])
    return next((f"A verify command cannot run. {each}" for each in refusals if each), None)


ASK_HUMAN = Tool(
    "ask_human",
    "Ask the person, who has not seen your work. Only for a decision that is theirs to make.",
    {"question": text(**_NOT_BLANK)},
)

SUBMIT_INTENT = Tool(
    "submit_intent",
    "Say what kind of request this is.",
    {"intent": text("The kind.", enum=[intent.value for intent in ROUTED])},
)

SUBMIT_PLAN = _HandIn(
    "submit_plan",
    "Hand in the plan.",
    {
        "items": {
            "type": "array",
            "minItems": 1,
            "maxItems": MOST_ITEMS,
            "items": {
                "type": "object",
                "properties": {
                    "description": text(
                        "A short title line for people, then what to change, and where.",
                        **_NOT_BLANK,
                    ),
                    "acceptance": text("What can be observed once it is done."),
                    "verify": text("A quick shell command that exits 0 only then."),
                },
                "required": ["description", "acceptance"],
            },
        }
    },
    {"learnt": _LEARNT},
    check=_refused_verify,
)

FINISH = _HandIn(
    "finish",
    "Hand in your work.",
    {"summary": text("The whole change and why, for its approver. Markdown.")},
    {
        "commit_message": text("Conventional: 'fix(scope): subject'."),
        "learnt": _LEARNT,
    },
)

_HAND_OVER = {"type": "boolean", "description": "The work needs a plan. Say why in `summary`."}
FINISH_OR_HAND_OVER = replace(FINISH, optional=FINISH.optional | {"hand_over": _HAND_OVER})

FINISH_WITH_ANSWER = Tool(
    "finish",
    "Give your answer. This ends your turn.",
    {"summary": text("The answer, with a path:line for each claim. Markdown.", **_NOT_BLANK)},
)

SUBMIT_REVIEW = Tool(
    "submit_review",
    "Give your verdict.",
    {"verdict": text(enum=["approve", "rework"])},
    {"comments": text("What to change and why, or what you checked.")},
    check=_rework_needs_reasons,
)
