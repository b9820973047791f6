"""Finds a change's triggers: the reasons why it deserves a person's special attention."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from agents.adapters.context.git_hooks import is_hook_setting
from agents.adapters.context.manifests import is_manifest
from agents.adapters.context.recipe.values import FILE_NAME
from agents.adapters.workspace.patches import FileChange, parse_patch
from agents.flow.triggers.likely_secrets import likely_secrets
from agents.flow.triggers.weakened_tests import weakened_tests
from agents.text.cleaning import listing
from agents.text.masking import Secrets

LARGE_DIFF_LINES = 400

_NEW_RECIPE = f"Changes {FILE_NAME}, which decides how all later changes are set up and checked."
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
    ci = _naming("Changes CI in", [path for path in paths if is_ci(path)])
    reasons = {
        "commit": "Every commit needs a person's approval.",
        "large_diff": (
            f"Changes {lines} lines, which is over {LARGE_DIFF_LINES}."
            if lines > LARGE_DIFF_LINES
            else ""
        ),
        "file_deletion": _naming("Deletes", [f.path for f in files if f.status == "deleted"]),
        "ci_change": f"{ci} {_NEW_RECIPE if FILE_NAME in paths else ''}".strip(),
        "dependency_change": _naming(
            "May change dependencies in", [path for path in paths if is_manifest(path)]
        ),
        "test_weakened": _naming("Weakens the tests:", weakened_tests(patches)),
        "secret": _naming("May add a secret at", leaks),
        "untested": untested,
    }
    return [{"type": kind, "reason": secrets.masked(why)} for kind, why in reasons.items() if why]


def is_ci(path: str) -> bool:
    return is_hook_setting(path) or any(fnmatchcase(path.lower(), each) for each in _CI_FILES)


def _naming(lead: str, paths: list[str]) -> str:
    return f"{lead} {listing(paths)}." if paths else ""
