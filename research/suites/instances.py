"""One task of a suite, and a row that could not be read as one."""

import re
from dataclasses import asdict, dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class Instance:
    instance_id: str
    repo: str  # An absolute path, owner/name or a URL. For an exercise, its folder.
    base_commit: str  # Empty for an exercise, whose commit is made from `stub_files`.
    problem_statement: str  # All that an agent may be told.
    patch: str  # The reference solution.
    test_patch: str  # The hidden tests.
    fail_to_pass: tuple[str, ...] = ()  # If empty, every test that the reference passes.
    pass_to_pass: tuple[str, ...] = ()
    setup_command: str | None = None  # None is the detected one, and "" is none.
    test_command: str | None = None  # It may name hidden tests.
    image: str = ""
    version: str = ""
    created_at: str = ""
    row: int = 0  # Its place in the suite, from 1. In JSONL, its line.
    stub_files: tuple[str, ...] = ()

    @property
    def is_exercise(self) -> bool:
        return bool(self.stub_files)

    @property
    def agent_test_command(self) -> str | None:
        """The `test_command` for agents: None if it would reveal the hidden tests."""
        files = re.findall(r"(?m)^\+\+\+ .*/([^/.\n]+)", self.test_patch)
        functions = [re.split(r"[\[ ]", test.rpartition("::")[2])[0] for test in self.fail_to_pass]
        words = set(re.findall(r"[\w-]+", self.test_command or ""))
        return None if self.is_exercise or words & {*files, *functions} else self.test_command

    def dump(self) -> dict[str, Any]:
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in asdict(self).items()
        }

    @classmethod
    def load(cls, dumped: dict[str, Any]) -> Self:
        known = {field.name for field in fields(cls)}
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in dumped.items()
            if name in known
        }
        return cls(**values)


@dataclass(frozen=True)
class BadRow:
    row: int
    instance_id: str  # Empty if the row has none.
    reason: str  # A sentence that begins with the row's number.
