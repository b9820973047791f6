"""What differs between the tasks of people and those of evaluations. Read `repository.policy`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TaskPolicy:
    # Gates pass without a person, unless they would push. `daedalus verify` refuses such commits.
    approves_automatically: bool
    # People may steer, stop, rewind and fork a task, and are there to answer its questions.
    is_directed_by_people: bool
    # Tasks read issues from the repository's origin, and propose their work there.
    uses_forges: bool
    # What agents learn is stored as memories for later tasks.
    records_memories: bool
    # The tools that agents build, and each use of a tool, are stored in the tool library.
    records_tools: bool
    # Agents get the tools of the repository that this one is a copy of.
    borrows_tools: bool
    # After the gate opens, more test runs show a reviewer which hunks the tests check.
    marks_hunks: bool


ORDINARY = TaskPolicy(
    approves_automatically=False,
    is_directed_by_people=True,
    uses_forges=True,
    records_memories=True,
    records_tools=True,
    borrows_tools=False,
    marks_hunks=True,
)
# An evaluation is a measurement in a throw-away clone: nobody steers it, and it leaves no trace.
EVALUATION = TaskPolicy(
    approves_automatically=True,
    is_directed_by_people=False,
    uses_forges=False,
    records_memories=False,
    records_tools=False,
    borrows_tools=True,
    marks_hunks=False,
)
