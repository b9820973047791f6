"""Running a command so that what its result leaves out can still be read."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from agents.adapters.files.outputs import SavedOutputs, wrapped
from agents.adapters.sandbox import CommandResult
from agents.adapters.sandbox.output import HEAD
from agents.adapters.sandbox.terminal import Terminal
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.rotation import keep_newest

KEPT_CHARACTERS = 2_000_000  # Of an output's start, and as many of its end.
MOST_BYTES = 200_000_000  # For a repository.
_MOST_OUTPUTS = 2000
_CUT = re.compile(r"\n\[\.\.\. ([\d,]+) characters left out \.\.\.\]\n")


def run_keeping_output(
    step: StepContext,
    env: TaskEnvironment,
    command: str | Sequence[str],
    timeout: float,
    *,
    on_output: Callable[[str], None] | None = None,
    on_raw_output: Callable[[str], None] | None = None,
    **options: Any,
) -> CommandResult:
    """Like `TaskEnvironment.run_command`, but saves output that is cut, and says where.

    `on_output` gets each line once it can no longer be redrawn.
    """
    recording = _Recording()

    def listen(text: str) -> None:
        recording.add(text)
        if on_output:
            on_output(text)

    def hear(text: str) -> None:
        terminal.write(text)
        if on_raw_output:
            on_raw_output(text)

    terminal = Terminal(listen)
    result = env.run_command(command, timeout, on_output=hear, **options)
    terminal.flush()
    if not (cut := _CUT.match(result.output, HEAD)):
        return result
    path = save_output(step, step.clean(recording.text()))
    head, tail = result.output[: cut.start()], result.output[cut.end() :]
    line = wrapped(step.clean(head)).count("\n") + 1
    mark = (
        f"[... {cut[1]} characters left out. Read them with read_file, path {path}, "
        f"offset {line}, or give that path to search_in_repo as file_glob ...]"
    )
    return replace(result, output=f"{head}\n{mark}\n{tail}")


def save_output(step: StepContext, masked: str) -> str:
    """Keep a long text for the file tools, and return the path by which they read it."""
    outputs = SavedOutputs(step.task.repository.store_directory)
    path = outputs.save(masked)
    keep_newest(outputs.directory, "*", most_files=_MOST_OUTPUTS, most_bytes=MOST_BYTES)
    return path


class _Recording:
    def __init__(self) -> None:
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._head_size = self._tail_size = self._dropped = 0

    def add(self, text: str) -> None:
        if self._head_size < KEPT_CHARACTERS:
            self._head.append(text)
            self._head_size += len(text)
            return
        self._tail.append(text)
        self._tail_size += len(text)
        while self._tail_size - len(self._tail[0]) >= KEPT_CHARACTERS:
            size = len(self._tail.popleft())
            self._tail_size -= size
            self._dropped += size

    def text(self) -> str:
        gap = f"\n[... {self._dropped:,} characters were not kept ...]\n" if self._dropped else ""
        return "".join([*self._head, gap, *self._tail])
