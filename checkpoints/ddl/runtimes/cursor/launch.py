"""Checks that Cursor will call our hook. ddl cannot add one for a single run."""

from pathlib import Path

from checkpoints.ddl.runs import Launch
from checkpoints.ddl.runtimes.cursor import SETTINGS_FILE


def add_hook(launch: Launch) -> str:
    files = (Path(folder, SETTINGS_FILE) for folder in (launch.state.root, Path.home()))
    if any(file.is_file() and b" hook cursor" in file.read_bytes() for file in files):
        return ""
    return "Cursor takes hooks only from a file, for which see `ddl config hook cursor`"
