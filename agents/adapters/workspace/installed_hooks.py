"""The hooks that git would run in a person's own checkout. We only read them."""

import os
from collections.abc import Iterable
from pathlib import Path

from agents.adapters.workspace.git import git_text

_MOST_BYTES = 100_000


def installed_hooks(checkout: Path, names: Iterable[str]) -> dict[Path, bytes]:
    # The last value is our own, which switches hooks off.
    *configured, _ = git_text(checkout, "config", "--path", "--get-all", "core.hooksPath").split(
        "\n"
    )
    own = Path(git_text(checkout, "rev-parse", "--git-common-dir"), "hooks")
    folder = checkout / (configured[-1] if configured else own)
    hooks = {}
    for path in (folder / name for name in names):
        if os.path.isfile(path) and os.access(path, os.R_OK | os.X_OK):
            with path.open("rb") as file:
                hooks[path] = file.read(_MOST_BYTES)
    return hooks
