"""`ddl save`. Scripts call it often, so it loads as little as the hook does."""

from checkpoints.ddl import guard
from checkpoints.ddl.config import Config
from checkpoints.ddl.state import State
from checkpoints.ddl.text import left_out_lines, note


def save(message: str) -> int:
    state = State.find()
    label, details = message or "saved by hand", {"trigger": "save"}
    snapshot = guard.checkpoint(state, Config(state.config_file), label=label, details=details)
    print(snapshot.id, flush=True)
    for line in left_out_lines(snapshot.left_out):
        note(line)
    return 0
