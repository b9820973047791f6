"""Who the agents are: for each, its model, its tools and the tool that ends its turn."""

from dataclasses import dataclass, replace

from agents.harness.tools import closing
from agents.harness.tools.commands import GIT, RUN_COMMAND
from agents.harness.tools.files import READ, WRITE
from agents.harness.tools.tool import Tool


@dataclass(frozen=True)
class Agent:
    role: str  # Names its prompt and its conversations.
    name: str  # As people see it.
    model_role: str  # Names the setting that chooses its model.
    working_tools: tuple[Tool, ...]
    closing: Tool
    hears_people: bool = True  # Whether people's messages reach it while it works.
    takes_extra_tools: bool = False  # Whether the providers of features may add to its tools.
    is_shown_attachments: bool = True  # Else its assignment only names the request's files.
    system_prompt: str = ""  # If it shares one with another role, and so the provider's cache.

    @property
    def tools(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in (*self.working_tools, self.closing)}


ROUTER = Agent(
    "router",
    "Router",
    "router",
    (),
    closing.SUBMIT_INTENT,
    hears_people=False,
    is_shown_attachments=False,
)
PLANNER = Agent("planner", "Planner", "planner", (*READ, closing.ASK_HUMAN), closing.SUBMIT_PLAN)
PLANNER_REVIEWER = Agent(
    "planner_reviewer", "Planner", "planner", READ, closing.SUBMIT_REVIEW, system_prompt="reviewer"
)
TESTER = Agent("tester", "Tester", "tester", (*READ, RUN_COMMAND), closing.SUBMIT_REVIEW)
DOCUMENTER = Agent(
    "documenter",
    "Documenter",
    "documenter",
    (*READ, *WRITE),
    closing.FINISH,
    is_shown_attachments=False,
)


def coder(item: int) -> Agent:
    number = 1 + item % 2
    tools = (*READ, *WRITE, RUN_COMMAND, GIT, closing.ASK_HUMAN)
    return Agent(
        "coder", f"Coder {number}", f"coder_{number}", tools, closing.FINISH, takes_extra_tools=True
    )


def peer_reviewer(item: int) -> Agent:
    other = coder(item + 1)
    return replace(
        PLANNER_REVIEWER, role="peer_reviewer", name=other.name, model_role=other.model_role
    )


def branch_reviewer(closing_tool: Tool) -> Agent:
    """It runs nothing, since the branch's code could rewrite the files that it reads."""
    return Agent("branch_reviewer", "Reviewer", "planner", READ, closing_tool)
