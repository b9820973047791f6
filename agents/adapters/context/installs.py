"""What a change to a manifest means for installing."""

import json
import re
from typing import Any

from agents.adapters.context.manifests import is_manifest
from agents.text.decoding import exact_text
from agents.text.python_parsers import parse_toml

_STYLE_TOOLS = (
    *("ruff", "black", "isort", "mypy", "pyright", "pylint", "pytest", "coverage", "flake8"),
    *("bandit", "codespell", "importlinter", "django-stubs", "towncrier"),
)
_DESCRIPTIVE = (
    *("description", "keywords", "classifiers", "author", "authors", "maintainers", "urls"),
    *("contributors", "homepage", "bugs", "repository", "funding"),
)
_NODE_SETTINGS = ("jest", "mocha", "prettier", "eslintConfig", "lint-staged", "browserslist")
_UNLOCKING = (
    (r"\bnpm (ci|install --no-save)\b", "npm install"),
    (r" --(frozen-lockfile|immutable|locked|frozen|deployment)(?![\w=-])", ""),
    # These two freeze the lock file by themselves when CI is set.
    (r"\b(pnpm(?:@\S+)? install)\b(?! --no-frozen)", r"\1 --no-frozen-lockfile"),
    (r"^(?=.*\byarn)(?!.*--no-immutable)", "export YARN_ENABLE_IMMUTABLE_INSTALLS=false; "),
    (r"(^|&& |; )poetry install\b", r"\1poetry lock && poetry install"),
)


def affects_installation(path: str, old: bytes, new: bytes) -> bool:
    """Whether a manifest's change may alter what is installed. In doubt, it does."""
    try:
        return _essence(path, old) != _essence(path, new)
    except (ValueError, AttributeError, TypeError, RecursionError):
        return True


def is_lock_file(path: str) -> bool:
    return bool(re.search(r"lock|shrinkwrap|\.sum$", path.rpartition("/")[2])) and is_manifest(path)


def updating_lock_files(command: str) -> str:
    """Let an install command update its lock file, which an agent cannot do offline."""
    for pattern, replacement in _UNLOCKING:
        command = re.sub(pattern, replacement, command)
    return command


def _essence(path: str, content: bytes) -> Any:
    name = path.rpartition("/")[2]
    if name == "pyproject.toml":
        data = parse_toml(exact_text(content))
        tools = _without(data.get("tool", {}), *_STYLE_TOOLS)
        return data | {"tool": tools, "project": _without(data.get("project", {}), *_DESCRIPTIVE)}
    if name == "package.json":
        data = json.loads(content)
        scripts = {
            name: script
            for name, script in data.get("scripts", {}).items()
            if re.fullmatch(r"(pre|post)?(install|prepare|publish)", name)
        }
        return _without(data, *_DESCRIPTIVE, *_NODE_SETTINGS) | {"scripts": scripts}
    return content


def _without(table: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in table.items() if name not in names}
