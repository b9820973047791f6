"""What a path says about how much its file matters."""

import re
from functools import lru_cache

from agents.adapters.syntax.parsing import grammar_of

_VENDORED = re.compile(
    r"(?:^|/)(?:node_modules|vendor|vendored|third_party|dist|\.yarn)/"
    r"|(?:\.min\.\w+|\.map|\.lock|-lock\.\w+|go\.sum|\.snap|\.pb\.go|_pb2\.py)$"
    r"|\.(?:png|jpe?g|gif|ico|svg|webp|pdf|woff2?|ttf|eot|zip|gz|jar|mo|po|mp[34]|wasm|bin)$"
)
_SUPPORTING = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__|testdata|fixtures|examples?|bench\w*|migrations)/"
    r"|(?:^|/)test_|[._-](?:test|spec)\.|Tests?\.\w+$"
)
# In Java, com/example is a package like any other.
_SAMPLE = re.compile(
    r"(?:^|(?<!/com)(?<!/org)/)_*(?:examples?|samples?|fixtures?|test[-_]?data|snapshots)_*/"
)
_PROSE = re.compile(
    r"\.(?:mdx?|markdown|rst|adoc|rdoc|pod|[1-9])$|(?:^|/)docs?/.*\.(?:txt|html)$"
    r"|(?:^|/)(?:README|CHANGE(?:S|LOG)|NEWS|HISTORY)(?:\.txt)?$",
    re.IGNORECASE,
)
_OTHER_CODE = re.compile(r"\.(?:kts?|swift|scala|exs?|dart|lua|vue|svelte|zig|hs|ml|clj|m|sh|sql)$")


def is_vendored(path: str) -> bool:
    """Vendored, generated or binary: nobody edits it by hand."""
    return _occurs(_VENDORED, path)


def is_sample(path: str) -> bool:
    """Among examples, or data for tests."""
    return bool(_SAMPLE.search(path))


def is_supporting(path: str) -> bool:
    return _occurs(_SUPPORTING, path)


def is_prose(path: str) -> bool:
    """Documentation, apart from a forge's templates."""
    return bool(_PROSE.search(path)) and not path.startswith((".github/", ".gitlab/"))


def is_code(path: str) -> bool:
    return bool(grammar_of(path) or _OTHER_CODE.search(path))


def weight_of(path: str) -> float:
    if is_vendored(path):
        return 0.2
    if not is_code(path):
        return 0.5
    return 0.9 if is_supporting(path) else 1.0


def _occurs(pattern: re.Pattern[str], path: str) -> bool:
    """A folder is searched only once for all its files."""
    start = path.rfind("/") + 1
    return _occurs_in_folder(pattern, path[:start]) or bool(pattern.search(path[start:]))


@lru_cache(maxsize=100)
def _occurs_in_folder(pattern: re.Pattern[str], folder: str) -> bool:
    return bool(pattern.search(folder))
