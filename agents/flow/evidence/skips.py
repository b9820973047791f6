"""Finds tests of the changed code that skip themselves, which runners count but do not name."""

import re
from pathlib import PurePosixPath

from agents.adapters.context.test_files import is_test_file
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import split_paths
from agents.adapters.workspace.overlays import changed_entries, read_blob
from agents.flow.triggers import test_syntax
from agents.text.decoding import decoded

_MOST_FILES_READ = 20
_AFFIX = re.compile(r"^test[-_]|[-_.]?(?:[tT]ests?|spec)$")
_SKIPS_THE_FILE = re.compile(
    r"^(?:[\w.]+ = )?pytest\.importorskip.*|^pytestmark\b.*skip.*|.*allow_module_level.*"
    r"|^(?:    )?raise (?:\w+\.)?SkipTest.*|^@.*skip.*(?=\nclass )|^(?:describe\.skip|xdescribe).*",
    re.MULTILINE,
)


def skipping_test_files(clone: PrivateClone, parent: str, tree: str) -> dict[str, str]:
    """Test files that changed or are named after a changed file, each with its skip line."""
    changed = {_subject(entry.path) for entry in changed_entries(clone, parent, tree)}
    paths = split_paths(clone.run("ls-tree", "-r", "-z", "--name-only", tree))
    tests = [path for path in paths if _subject(path) in changed and is_test_file(path)]
    skipping = {}
    for path in [path for path in tests if test_syntax.CODE.fullmatch(path)][:_MOST_FILES_READ]:
        source = decoded(read_blob(clone, f"{tree}:{path}") or b"").text
        skips = [line for line in source.splitlines() if test_syntax.SKIP.search(line)]
        if whole := _SKIPS_THE_FILE.search(source):
            skipping[path] = whole[0].strip()
        elif len(skips) >= len(test_syntax.TEST.findall(source)) > 0:
            skipping[path] = skips[0].strip()
    return skipping


def _subject(path: str) -> str:
    return _AFFIX.sub("", PurePosixPath(path).stem)
