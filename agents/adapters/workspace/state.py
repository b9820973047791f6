"""Which snapshot a workspace holds, and how far that can be believed.

Nothing in a workspace is flushed. A power cut can keep a file's name, size and times and lose its
content, so only the worker that wrote a workspace takes its word.
"""

import hashlib
import json
import multiprocessing
from dataclasses import asdict, dataclass, field
from pathlib import Path

from checkpoints.store.files import this_boot

THIS_BOOT = this_boot().decode().strip()
# The key is random at each start, and a pool's processes inherit it, whether forked or spawned.
THIS_WORKER = hashlib.sha256(multiprocessing.current_process().authkey).hexdigest()


@dataclass(frozen=True)
class State:
    snapshot: str  # Empty while the files change.
    parent: str
    boot: str = field(default_factory=lambda: THIS_BOOT)
    worker: str = field(default_factory=lambda: THIS_WORKER)

    @classmethod
    def load(cls, file: Path) -> "State | None":
        """The saved state.

        None after a reboot: even the workspace's build caches may then be torn.
        """
        try:
            state = cls(**{"worker": "", **json.loads(file.read_bytes())})
        except (FileNotFoundError, ValueError):
            return None
        return state if state.boot == THIS_BOOT else None

    @property
    def is_ours(self) -> bool:
        return self.worker == THIS_WORKER

    def save(self, file: Path) -> None:
        draft = file.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(file)
