"""Where a task stands in the flow. With its files and its history, this is all of its state."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from agents.flow.table import STEPS, StepName


@dataclass(frozen=True)
class Candidate:
    """The change that a coder handed in, and the evidence gathered on exactly that tree."""

    tree: str = ""
    summary: str = ""
    message: str = ""
    model: str = ""  # The model that wrote it.
    checks: list[int] = field(default_factory=list)
    approval: int | None = None


@dataclass(frozen=True)
class Setup:
    """Which dependencies are installed. An empty Setup is that of the task's base commit."""

    source: str = ""  # The tree that was allowed the network.
    manifests: str = ""  # A tree whose manifests it satisfies.
    commands: dict[str, str] = field(default_factory=dict)  # As detected there, by purpose.
    inputs: list[str] = field(default_factory=list)
    former: list[str] = field(
        default_factory=list
    )  # The cache keys of the set-ups that it replaced.


@dataclass(frozen=True)
class Cursor:
    step: StepName
    branch: str = ""
    parent: str = ""  # The commit that the present item builds on.
    plan: int | None = None
    plans_made: int = 0  # Unlike the plan's id, the same in a fork.
    item_count: int = 0
    commits: list[str] = field(default_factory=list)  # One per finished item; "" if no change.
    round: int = 0  # Changes handed in so far. Reviewers start afresh on each.
    iterations: int = 0  # Times sent back since the item began or a person last spoke.
    feedback: str = ""  # Why the work was last sent back.
    replanned: bool = False
    change: Candidate = field(default_factory=Candidate)
    attempts: int = 0  # Changes handed in for the present item.
    setup: Setup = field(default_factory=Setup)
    parent_setup: Setup = field(default_factory=Setup)
    last_step: StepName = StepName.FINISH  # An evaluation or a job on a tool has another.
    may_leave_branch: bool = False  # A person chose a new branch, if the push is refused.
    origin_consent: str = ""  # The question, naming a new origin, that a person said yes to.

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        return replace(
            cls(**stored),
            step=StepName(stored["step"]),
            last_step=StepName(stored["last_step"]),
            change=Candidate(**stored["change"]),
            setup=Setup(**stored["setup"]),
            parent_setup=Setup(**stored["parent_setup"]),
        )

    def dump(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def item(self) -> int:
        return len(self.commits)

    @property
    def documenting(self) -> bool:
        return self.plan is not None and self.item >= self.item_count

    @property
    def has_open_item(self) -> bool:
        """Whether an item, or the docs, is under way and not yet committed."""
        return STEPS[self.step].stage is not None and self.step != StepName.PUSH

    @property
    def item_name(self) -> str:
        return "the docs" if self.documenting else f"item {self.item + 1}"

    def at(self, step: StepName, **changes: Any) -> Self:
        return replace(self, step=step, **changes)

    def with_change(self, **changes: Any) -> Self:
        return replace(self, change=replace(self.change, **changes))

    def with_checks(self, *ids: int) -> Self:
        return self.with_change(checks=[*self.change.checks, *ids])
