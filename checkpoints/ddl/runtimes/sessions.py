"""The conversation that a checkpoint holds, whichever agent had it."""

import os

from checkpoints.store import Snapshot


def has_conversation(snapshot: Snapshot) -> bool:
    transcript = snapshot.details.get("transcript", "")
    return "conversation" in snapshot.details or os.path.isfile(transcript)
