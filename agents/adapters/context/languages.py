"""The languages that a repository is written in."""

from collections import Counter
from collections.abc import Iterable

from agents.adapters.context.folders import is_auxiliary, is_vendored

_BY_ENDING = {
    "py": "python",
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), "javascript"),
    **dict.fromkeys(("ts", "tsx", "mts", "cts"), "typescript"),
    "go": "go",
    "rs": "rust",
    "java": "java",
    "kt": "kotlin",
    "scala": "scala",
    "rb": "ruby",
    "php": "php",
    "c": "c",
    **dict.fromkeys(("cc", "cpp", "cxx"), "c++"),
    "cs": "c#",
    "swift": "swift",
    "dart": "dart",
    "ex": "elixir",
}


def language_of(path: str) -> str:
    return _BY_ENDING.get(path.rpartition(".")[2], "")


def count_languages(paths: Iterable[str]) -> Counter[str]:
    """Count files by language, without third-party code and test data."""
    sizes: Counter[str] = Counter()
    folders = Counter((path[: path.rfind("/") + 1], path[path.rfind(".") :]) for path in paths)
    for (folder, ending), count in folders.items():
        language = language_of(ending)
        if language and not is_vendored(folder):
            sizes[language] += count
    return sizes


def typical_file(paths: Iterable[str], language: str) -> str:
    """A file of this language in the repository, or a plausible name if there is none."""
    endings = tuple(f".{ending}" for ending, name in _BY_ENDING.items() if name == language)
    own = (path for path in paths if path.endswith(endings) and not is_auxiliary(path))
    return next(own, "main" + "".join(endings[:1]))
