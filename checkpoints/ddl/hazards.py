"""Which files a shell command may destroy, judged by its text. In doubt, a file is at risk."""

import contextlib
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from checkpoints.ddl import shell_commands
from checkpoints.ddl.shell_commands import EXPANDED
from checkpoints.ddl.state import ancestors
from checkpoints.shell import Unparseable

# Programs that change no file that they are given.
READERS = {
    *("ls", "stat", "file", "du", "df", "wc", "cat", "head", "tail", "less", "xxd", "od", "tree"),
    *("grep", "rg", "cmp", "diff", "cut", "jq", "strings", "hexdump", "zcat", "ffprobe", "find"),
    *("md5sum", "sha1sum", "sha256sum", "shasum", "realpath", "readlink", "basename", "dirname"),
    *("echo", "printf", "test", "[", "[[", "cd", "pushd", "for", "eval", "mkdir", "touch"),
    # The commands that these programs start are judged separately.
    *shell_commands.SHELLS,
    *shell_commands.WRAPPERS,
    *shell_commands.WRAPPERS_WITH_OPERAND,
}
# Programs that change a file only with this option: its letter, and the start of its long name.
IN_PLACE = {"sed": ("i", "--i"), "awk": ("i", "--i"), "sort": ("o", "--o")}
REMOVERS = {"rm", "unlink", "shred", "truncate", "rimraf", "trash"}
COPIERS = {"cp", "mv", "ln", "install", "rsync"}
BUILDERS = {"make", "gmake", "just", "ninja", "rake", "task"}
_OVERWRITTEN = re.compile(r""">(?<!>>)(?!>)[|&]?\s*((?:"[^"]*"|'[^']*'|\\.|[^\s;&|()<>])+)""")
_DELETING_CODE = re.compile(r"rmtree|unlink|remove|delete|truncate|\brm(_r|Sync|\()", re.IGNORECASE)
_TEMPORARY = re.compile(r"""\b(\w+)="?\$\(mktemp( -d)?\)"?(?![^\s;&])""")
_BRACES = re.compile(r"\{([^{}]*)\}")


def endangered(script: str, cwd: str, paths: list[str]) -> list[str]:
    """The absolute `paths` that the script may delete or overwrite."""
    for name, _ in _TEMPORARY.findall(script):  # What `mktemp` makes holds nothing older.
        if len(re.findall(rf"(?<![\w${{/.-]){name}\b", script)) == 1:  # It is assigned once.
            script = re.sub(rf"\${name}\b|\$\{{{name}\}}", "/dev/null/temporary", script)
    commands = list(_commands(script))
    folders = _folders(commands, cwd)
    return [path for path in paths if _RiskCheck(script, commands, folders, path).is_at_risk()]


def removed(script: str, cwd: str, paths: list[str]) -> list[str]:
    """The absolute `paths` that an `rm` in the script names, directly or by a folder above."""
    commands = list(_commands(script))
    folders = {folder for folder in _folders(commands, cwd) if EXPANDED not in folder}
    rms = [words for words in commands if words[0] == "rm" and "-delete" not in words]
    words = [word for rm in rms for word in _operands(rm[1:]) if EXPANDED not in word]
    return [p for p in paths if any(map(_RiskCheck(script, commands, folders, p).covers, words))]


def _folders(commands: list[list[str]], cwd: str) -> set[str]:
    """Every folder in which any of the commands may run."""
    folders = {cwd}
    for program, *arguments in commands:
        if program in ("cd", "pushd") or (program == "git" and arguments[:1] == ["-C"]):
            for word in map(_at_home, _operands(arguments)[:1]):
                folders |= {os.path.join(folder, word) for folder in sorted(folders)[:50]}
    return folders


def _commands(script: str) -> Iterator[list[str]]:
    try:
        for words in shell_commands.commands(script):  # In doubt, `${a}b` may be anything.
            yield [re.sub(rf"{EXPANDED}[\w@]+", EXPANDED, word) for word in words]
    except (Unparseable, RecursionError):  # Fall back on a rough split of the script.
        for part in re.split(r"[;&|\n()`]", script):
            words = [_unquoted(word) for word in part.split()]
            if words and EXPANDED in words[0]:
                yield words
            with contextlib.suppress(Unparseable, RecursionError):
                yield from shell_commands.unwrap(words)


class _RiskCheck:
    """Decides whether a script may destroy one path."""

    def __init__(
        self, script: str, commands: list[list[str]], folders: set[str], path: str
    ) -> None:
        self._script = script
        self._commands = commands
        self._folders = folders
        self._path = path
        self._places = ancestors(path)

    def is_at_risk(self) -> bool:
        overwritten = map(_unquoted, _OVERWRITTEN.findall(self._script))
        return any(self._names(word) for word in overwritten) or any(
            self._harms(program, arguments) for program, *arguments in self._commands
        )

    def _harms(self, program: str, arguments: list[str]) -> bool:
        operands = _operands(arguments)
        if program in READERS:
            return False
        if program in IN_PLACE and not _writes_in_place(program, arguments):
            return False
        if program in REMOVERS or "--remove-files" in arguments:
            return not self._is_spared_by_find() and any(map(self.covers, operands))
        if program in COPIERS:
            return bool(operands) and self._copy_harms(program, arguments, operands)
        if program == "git":
            is_trial = "--dry-run" in arguments or "n" in shell_commands.letters(arguments)
            if "clean" not in operands[:3] or "commit" in operands or is_trial:
                return False
            has_exceptions = "e" in shell_commands.letters(arguments) or "--exclude" in arguments
            places = [] if has_exceptions else operands[operands.index("clean") + 1 :]
            if any(char in place for place in places for char in ":*?["):  # Git's own patterns.
                return True
            return any(map(self.covers, places or ["."]))
        if "clean" in program or (program in BUILDERS and "clean" in " ".join(operands)):
            return True
        name = rf"(?<![\w.-]){re.escape(os.path.basename(self._path))}(?![\w-]|\.\w)"
        code = self._script if "<<" in self._script else " ".join(arguments)
        if re.search(name, code) or any(map(self._names, operands)):
            return True
        quoted = re.findall(r"""(?=["']([^"'\n]+)["'])""", code)
        return bool(_DELETING_CODE.search(code)) and any(map(self.covers, quoted))

    def _copy_harms(self, program: str, arguments: list[str], operands: list[str]) -> bool:
        *sources, target = operands
        options = " ".join(word for word in arguments if word.startswith("--"))
        if (program == "mv" or "--remove" in options) and any(map(self.covers, sources)):
            return True
        if self._names(target) or ("--del" in options and self.covers(target)):
            return True
        landings = [f"{target}/{os.path.basename(source)}" for source in sources]
        return any(map(self.covers, landings))

    def _is_spared_by_find(self) -> bool:
        """Whether all that is removed comes from a `find` that asks for other names."""
        finds = [words for words in self._commands if words[0] == "find"]
        if not finds or re.search(r"`|\$(?!\?)", self._script):
            return False
        for words in self._commands:
            named = [word for word in _operands(words[1:]) if EXPANDED not in word]
            if words[0] in REMOVERS and "-delete" not in words and any(map(self.covers, named)):
                return False
        names = [os.path.basename(place).lower() for place in self._places]
        for words in finds:
            if "-empty" in words and not {"!", "-not", "-o", "-or"} & set(words):
                continue
            globs = [words[at + 1] for at, w in enumerate(words[:-1]) if w in ("-name", "-iname")]
            if len(globs) <= words.count("-o") or {"!", "-not", "-or"} & set(words):
                return False
            if any(fnmatchcase(name, glob.lower()) for name in names for glob in globs):
                return False
        return True

    def _names(self, word: str) -> bool:
        """Whether the word may be the path. A bare variable is not: `> $log` is too common."""
        return bool(word.strip(EXPANDED)) and self._matches(word, [self._path])

    def covers(self, word: str) -> bool:
        """Whether the word may be the path, or a folder above it."""
        return self._matches(word, self._places)

    def _matches(self, word: str, places: list[str]) -> bool:
        if len(word) < 1000 and word.count("{") < 5 and (braces := _BRACES.search(word)):
            before, after = word[: braces.start()], word[braces.end() :]
            choices = ["*"] if ".." in braces[1] else braces[1].split(",")
            return any(self._matches(before + choice + after, places) for choice in choices)
        word = _BRACES.sub("*", _at_home(word))
        for folder in self._folders:
            pattern = os.path.join(folder, word)
            if EXPANDED in pattern:  # An expansion may hold slashes, or start at the root.
                head = "" if word.startswith(EXPANDED) or EXPANDED in folder else pattern
                head = os.path.normpath(head.partition(EXPANDED)[0] + "*")
                tail = pattern.rpartition(EXPANDED)[2].rstrip("/.")
                if any(fnmatchcase(p, head) and fnmatchcase(p, f"*{tail}") for p in places):
                    return True
                continue
            for spelling in (os.path.normpath(pattern), os.path.realpath(pattern)):
                if any(_fits(place, spelling) for place in places):
                    return True
        return False


def _writes_in_place(program: str, arguments: list[str]) -> bool:
    letter, name = IN_PLACE[program]
    return letter in shell_commands.letters(arguments) or any(w.startswith(name) for w in arguments)


def _fits(path: str, pattern: str) -> bool:
    names, globs = path.split("/"), pattern.split("/")
    if "**" in globs:
        return fnmatchcase(path, pattern.replace("/**/", "/*"))
    return len(names) == len(globs) and all(
        name == glob or (fnmatchcase(name, glob) and (name[:1] != "." or glob[:1] == "."))
        for name, glob in zip(names, globs, strict=True)
    )


def _at_home(word: str) -> str:
    return os.path.expanduser("~") + word[1:] if word.partition("/")[0] == "~" else word


def _operands(arguments: list[str]) -> list[str]:
    return [word for word in arguments if not word.startswith("-")]


def _unquoted(word: str) -> str:
    return re.sub(r"\$\{[^}]*\}|\$\w*", EXPANDED, re.sub(r"""["'\\]""", "", word))
