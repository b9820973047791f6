"""What about a change deserves a person's special attention."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from agents.rules.git_hooks import is_hook_setting
from agents.rules.likely_secrets import likely_secrets
from agents.rules.manifests import is_manifest
from agents.rules.masking import Secrets
from agents.rules.patches import parse_patch
from agents.rules.weakened_tests import weakened_tests

LARGE_DIFF_LINES = 400

_CI_FILES = (
    ".github/workflows/*",
    ".github/actions/*",
    "*.gitlab-ci.yml",
    ".gitlab/ci/*",
    ".circleci/*",
    ".buildkite/*",
    ".ci/*",
    ".travis.yml",
    ".drone.yml",
    ".woodpecker*",
    ".forgejo/workflows/*",
    ".gitea/workflows/*",
    "*jenkinsfile*",
    "azure-pipelines*.yml",
    "bitbucket-pipelines.yml",
    "*appveyor.yml",
    ".pre-commit-config.y*ml",
)
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class FileChange:
    path: str
    status: str  # added, modified, deleted or renamed
    added: int
    removed: int
    binary: bool = False
    # As git writes them: 100644, 100755 (executable), 120000 (symbolic link), 160000 (submodule),
    # and empty on the side where there is no file.
    old_mode: str = ""
    new_mode: str = ""
    link_target: str = ""
    # Such as "U+202E", for the characters in its name and added lines that a reader cannot see.
    invisible: list[str] = field(default_factory=list)
    old_path: str = ""  # If it was renamed.


def find_triggers(
    files: Sequence[FileChange],
    patch: str = "",
    *,
    untested: str = "",
    secrets: Secrets | None = None,
) -> list[dict[str, str]]:
    """`patch` is not yet masked. `untested` says why no test vouches for it, if none does."""
    patches, secrets = parse_patch(patch), secrets or Secrets()
    leaks = [f"{s.path}:{s.line} ({s.kind})" for s in likely_secrets(patches, secrets)]
    lines = sum(file.added + file.removed for file in files)
    paths = [path for file in files for path in (file.old_path, file.path) if path]
    reasons = {
        "commit": "Every commit needs a person's approval.",
        "large_diff": (
            f"Changes {lines} lines, which is over {LARGE_DIFF_LINES}."
            if lines > LARGE_DIFF_LINES
            else ""
        ),
        "file_deletion": _naming("Deletes", [f.path for f in files if f.status == "deleted"]),
        "ci_change": _naming("Changes CI in", [path for path in paths if _is_ci(path)]),
        "dependency_change": _naming(
            "May change dependencies in", [path for path in paths if is_manifest(path)]
        ),
        "test_weakened": _naming("Weakens the tests:", weakened_tests(patches)),
        "secret": _naming("May add a secret at", leaks),
        "untested": untested,
    }
    return [{"type": kind, "reason": secrets.masked(why)} for kind, why in reasons.items() if why]


def _is_ci(path: str) -> bool:
    return is_hook_setting(path) or any(fnmatchcase(path.lower(), each) for each in _CI_FILES)


def listing(names: Sequence[str], most: int = _NAMES_SHOWN) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _naming(lead: str, paths: list[str]) -> str:
    return f"{lead} {listing(paths)}." if paths else ""
