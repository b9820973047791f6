"""Turns a checkpoint's conversation into a file that Gemini CLI imports as a new session."""

from checkpoints.ddl.runtimes import command_line
from checkpoints.ddl.runtimes.gemini import launch
from checkpoints.ddl.runtimes.sessions import Conversation, Record, parse_lines, render_lines

FINISHED = ("success", "error", "cancelled")
PROMPTS = launch.HEADLESS | {"-i --prompt-interactive": 1}


class Session(Conversation):
    def fork(self) -> None:
        records = parse_lines(self.stored())
        if self.snapshot.details.get("trigger") == "hook":
            records = cut(records)
        if not records:
            raise self.nothing_saved()
        file = self.own_file("session.jsonl")
        self.session, self.files = str(file), {file: render_lines(records)}

    def resume_arguments(self, extra: list[str], headless: bool) -> list[str]:
        options = command_line.unless_given(self.run.repeated, extra, launch.REPEATED)
        if headless and not command_line.only(extra, PROMPTS):
            prompt = command_line.operands(extra, launch.REPEATED | {"-o --output-format": 1})
            extra = [word for word in extra if word not in prompt]
            extra.append(f"--prompt={' '.join(prompt)}")
        return [*options, "--session-file", self.session, *extra]


def cut(records: list[Record]) -> list[Record]:
    """The records up to the last prompt or results before the reply with pending calls.

    Whatever follows that goes, so a record of unknown kind cannot carry the call over. A message
    is written again, under the same id, each time that it changes.
    """
    replies = {record.get("id"): record for record in records if record.get("type") == "gemini"}
    last = next(reversed(replies.values()), {})
    if any(call.get("status") not in FINISHED for call in last.get("toolCalls") or []):
        records = records[: [record.get("id") for record in records].index(last.get("id"))]
    ends = [at + 1 for at, record in enumerate(records) if record.get("type") == "user"]
    return records[: max(ends, default=0)]
