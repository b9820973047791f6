"""Where the tools of each language keep what set-up fetched for them."""

from collections.abc import Mapping
from pathlib import Path


def setup_variables(prefix: Path, mirrors: Mapping[str, str]) -> dict[str, str]:
    """For the set-up run, which may write to `prefix`."""
    return {}


def run_variables(prefix: Path, scratch: Path, scratch_seen_as: Path) -> dict[str, str]:
    """For later commands, which can only read `prefix`. May put files into `scratch`."""
    return {}
