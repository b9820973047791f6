"""Where a task stands in the flow. With its files and its history, this is all of its state."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

from agents.flow.table import STEPS, StepName


@dataclass(frozen=True)
class Candidate:
    """The change that a coder handed in, and the evidence gathered on exactly that tree."""

    tree: str = ""
    summary: str = ""
    message: str = ""
    model: str = ""  # The model that wrote it.
    program: str = ""  # The outside agent that did, if any, with its version.
    # The coder's own claim: references to images, each with the tree that it came with.
    proof_images: list[dict[str, Any]] = field(default_factory=list)
    checks: list[int] = field(default_factory=list)
    approval: int | None = None
    has_kept_reviews: bool = False  # It moved to a new parent, and its diff stayed the same.
    # What later items build on while it waits. That commit never leaves the private clone.
    provisional_commit: str = ""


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
class ItemState:
    """How far the work on one item, or on the docs, has come."""

    step: StepName
    parent: str = ""  # The commit that it builds on, which may be a provisional one.
    iterations: int = 0  # Times sent back since the item began or a person last spoke.
    feedback: str = ""  # Why the work was last sent back.
    replanned: bool = False
    handed_over: str = ""  # What the quick route's coder said, whose files this item starts from.
    change: Candidate = field(default_factory=Candidate)
    attempts: int = 0  # Changes handed in for the item.
    setup: Setup = field(default_factory=Setup)
    parent_setup: Setup = field(default_factory=Setup)
    shelved_tree: str = ""  # Its files, while the workspace holds those of another item.
    old_parent: str = ""  # What its files were written on, until they are merged onto `parent`.
    after_restack: StepName | None = None  # The step that waits while `step` is RESTACK.
    # Unread messages for its agent, kept from those that revise the changes below it.
    held_notes: list[dict[str, Any]] = field(default_factory=list)
    # An update from the base lies lowest in the stack, and is no item of the plan.
    is_merge: bool = False
    merged: str = ""  # The base's commit that it brings in.
    conflicts: list[str] = field(default_factory=list)  # The paths that git could not merge.

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        return replace(
            cls(**stored),
            step=StepName(stored["step"]),
            change=Candidate(**stored["change"]),
            setup=Setup(**stored["setup"]),
            parent_setup=Setup(**stored["parent_setup"]),
            after_restack=StepName(step) if (step := stored.get("after_restack")) else None,
        )

    @property
    def is_unchanged(self) -> bool:
        """Whether the item is finished, and needed no change."""
        return self.change.provisional_commit == self.parent


@dataclass(frozen=True)
class Cursor(ItemState):
    """The present item's state, and what holds for the whole task. See flow/stack.py."""

    branch: str = ""
    # The last approved commit, the base, or a person's commit on them. Whatever judges a change,
    # or gets the network, is read from here and never from `parent`.
    approved_commit: str = ""
    is_quick: bool = False  # On the quick route, until the work goes to the planner.
    plan: int | None = None
    plans_made: int = 0  # Unlike the plan's id, the same in a fork.
    item_count: int = 0
    commits: list[str] = field(default_factory=list)  # One per committed item; "" if no change.
    below: list[ItemState] = field(default_factory=list)  # Finished, uncommitted. Lowest first.
    above: list[ItemState] = field(default_factory=list)  # Later work that waits. Lowest first.
    round: int = 0  # Changes handed in so far. Reviewers start afresh on each.
    last_step: StepName = StepName.FINISH  # An evaluation or a job on a tool has another.
    may_leave_branch: bool = False  # A person chose a new branch, if the push is refused.
    origin_consent: str = ""  # The question, naming a new origin, that a person said yes to.
    outdated_tips: list[str] = field(default_factory=list)  # Where our copy of the branch may lag.
    unpublished: int = 0  # People's commits that the next push would publish along with ours.
    merged_base: str = ""  # The base's commit that the last update brought in.
    edits: list[int] = field(default_factory=list)  # The approvals whose trees people edited.

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        """Release 0.1.0 stored no stack, and built on nothing but approved commits."""
        return replace(
            super().load(stored),
            last_step=StepName(stored["last_step"]),
            approved_commit=stored.get("approved_commit") or stored["parent"],
            below=[ItemState.load(each) for each in stored.get("below", ())],
            above=[ItemState.load(each) for each in stored.get("above", ())],
        )

    def dump(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def present(self) -> ItemState:
        return ItemState(**_item_fields(self))

    @property
    def has_stack(self) -> bool:
        return bool(self.below or self.above)

    @property
    def has_merge(self) -> bool:
        return (self.below[0] if self.below else self).is_merge

    @property
    def is_at_rest(self) -> bool:
        """Whether changes wait for a person, and no agent has work left."""
        return bool(self.below) and self.step == self.last_step

    @property
    def item(self) -> int:
        """The present item's index. The docs, and whatever follows them, have `item_count`."""
        finished = len(self.commits) + sum(not each.is_merge for each in self.below)
        return min(finished, self.item_count) if self.below else finished

    @property
    def documenting(self) -> bool:
        return self.plan is not None and self.item >= self.item_count and not self.is_merge

    @property
    def has_open_item(self) -> bool:
        """Whether an item, or the docs, is under way and not yet committed."""
        return STEPS[self.step].stage is not None and self.step != StepName.PUSH

    @property
    def item_name(self) -> str:
        if self.is_merge:
            return "the update"
        return "the docs" if self.documenting else f"item {self.item + 1}"

    def at(self, step: StepName, **changes: Any) -> Self:
        return replace(self, step=step, **changes)

    def on(self, item: ItemState, **changes: Any) -> Self:
        """With another item as the present one."""
        return replace(self, **_item_fields(item) | changes)

    def with_change(self, **changes: Any) -> Self:
        return replace(self, change=replace(self.change, **changes))

    def with_checks(self, *ids: int) -> Self:
        return self.with_change(checks=[*self.change.checks, *ids])


def _item_fields(item: ItemState) -> dict[str, Any]:
    return {each.name: getattr(item, each.name) for each in fields(ItemState)}
