"""What a CI step says only in its shell lines, or in the repository's scripts that it calls."""

import posixpath
import re

from agents.adapters.context.files import RepositoryFiles
from agents.adapters.context.recipe.jobs import JobStep

_MOST_SCRIPTS = 5
_LONGEST_SCRIPT = 20_000
_SCRIPT = re.compile(r"(?<!\S)[\w./-]{1,200}\.sh\b")
# Only a value that the shell takes as it stands.
_SETTING = re.compile(r"""([A-Z_][A-Z\d_]*)=(?:"([^"$`\\]*)"|'([^']*)'|([\w./:@,+=-]*)) +""")
_TEST_RUNNER = re.compile(
    r"\b(?:pytest|unittest|manage\.py test|jest|vitest|mocha|rspec)\b"
    r"|\b(?:npm|yarn|pnpm|bun|go|cargo|make|rails|rake)(?: run)? test"
)


def variables_before_the_runner(files: RepositoryFiles, step: JobStep) -> dict[str, str]:
    """Those set as in `APP_ENV=test pytest`."""
    variables: dict[str, str] = {}
    for line in _lines(files, step):
        given = {}
        while found := _SETTING.match(line):
            given[found[1]] = found[2] or found[3] or found[4] or ""
            line = line[found.end() :]
        if _TEST_RUNNER.search(line):
            variables |= given
    return variables


def _lines(files: RepositoryFiles, step: JobStep) -> list[str]:
    texts, seen = [step.script], set[str]()
    for text in texts:  # It grows, as one script calls the next.
        for name in _SCRIPT.findall(text):
            path = posixpath.normpath(posixpath.join(step.folder, name))
            if path not in seen and len(seen) < _MOST_SCRIPTS and files.has(path):
                seen.add(path)
                texts.append(files.text(path, _LONGEST_SCRIPT))
    # An indented line may be in a branch that CI does not take.
    return re.split(r"\n|&& *", "\n".join(texts).replace("\\\n", " "))
