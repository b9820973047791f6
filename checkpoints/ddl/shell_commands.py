"""Whether a command line runs a given program, directly or through another."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from checkpoints.shell import Command, Guess, Unparseable, Word, parse_script

EXPANDED = "\0"  # Stands in a word for text that only the shell will know.
KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "while", "until", "do", "coproc"}
SHELLS = {"sh", "bash", "rbash", "zsh", "dash", "ksh", "mksh", "ash", "csh", "tcsh", "fish"}
# Programs that run the command that follows their own options.
WRAPPERS = {
    *("env", "sudo", "doas", "pkexec", "xargs", "command", "builtin", "exec", "time", "nohup"),
    *("nice", "ionice", "stdbuf", "setsid", "busybox", "caffeinate", "noglob", "fakeroot"),
    *("strace", "ltrace", "unshare", "npx"),
}
# Wrappers with an operand before the command, as in `timeout 5 rm` or `uv run rm`.
WRAPPERS_WITH_OPERAND = {
    *("timeout", "taskset", "chrt", "chroot", "repeat"),
    *("uv", "poetry", "pipenv", "pdm", "conda", "bundle", "npm", "pnpm", "yarn"),
}
# Programs and builtins that run text in ways that are not analysed here.
OPAQUE = {"source", ".", "su", "trap", "alias", "watch", "parallel", "flock", "function"}
# With one of these options, short or long, a wrapper takes a script instead of words.
SCRIPT_OPTIONS = {
    "env": ({"S"}, ("--split",)),
    "sudo": ({"s", "i"}, ("--shell", "--login")),
    "doas": ({"s"}, ()),
    "npx": ({"c"}, ("--call",)),
}
FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}


def runs(script: str, pattern: str) -> bool:
    """Whether the script runs `pattern`: `prefix:*`, a glob or a command. In doubt, it does."""
    if not script.strip() or _holds_text(script, pattern):
        return True
    try:
        return any(_fits(words, pattern) for words in commands(script))
    except (Unparseable, RecursionError):
        return True


def _holds_text(script: str, pattern: str) -> bool:
    """Match a pattern that holds shell syntax, such as `* > *`, against the script's text."""
    words = pattern.removesuffix(":*").split()
    has_syntax = _is_assignment(words[0]) or any(char in pattern for char in ";&|<>'\"")
    return has_syntax and fnmatchcase("".join(script.split()), f"*{''.join(words)}*")


def commands(script: str) -> Iterator[list[str]]:
    """The words of each command that the script would start. Raises `Unparseable`."""
    for words in _simple_commands(parse_script(script, strict=True)):
        yield from unwrap(words)


def _simple_commands(parsed: list[Command]) -> Iterator[list[str]]:
    """The words of each command, including those in groups and substitutions."""
    for command in parsed:
        for word in (*command.words, *command.targets, command.stdin or []):
            for part in word:
                if isinstance(part, list):
                    yield from _simple_commands(part)
        # A function's name counts as a command, so that no `()` can hide one.
        yield [command.defines] if command.defines else [_text(word) for word in command.words]
        yield from _simple_commands(command.group)


def _text(word: Word) -> str:
    return "".join(EXPANDED if isinstance(part, Guess | list) else part for part in word)


def unwrap(words: list[str]) -> Iterator[list[str]]:
    """The command, and each command that it would start."""
    while words and (words[0] in KEYWORDS or _is_assignment(words[0])):
        words = words[1:]
    if not words:
        return
    program, arguments = words[0].rpartition("/")[2], words[1:]
    is_pattern = program not in ("[", "[[") and any(char in program for char in "*?[{")
    if EXPANDED in program or is_pattern or program in OPAQUE:
        raise Unparseable
    yield [program, *arguments]
    if program in SHELLS:
        for script in _shell_scripts(arguments):
            yield from commands(script)
    elif program == "eval":
        yield from commands(" ".join(arguments))
    elif program in ("for", "select") and arguments[1:2] == ["do"]:
        yield from unwrap(arguments[2:])
    elif program == "find":
        if "-delete" in arguments:
            yield ["rm", *arguments]
        for at, word in enumerate(arguments):
            if word in FIND_ACTIONS:
                yield from unwrap([w.replace("{}", EXPANDED) for w in arguments[at + 1 :]])
    elif program in WRAPPERS or program in WRAPPERS_WITH_OPERAND:
        for command in _wrapped(program, arguments):
            yield from unwrap(command)


def _shell_scripts(arguments: list[str]) -> list[str]:
    """The words that may be the script of `sh -c`."""
    starts = _operand_starts(arguments)
    scripts = [arguments[at] for at in starts if "c" in letters(arguments[:at])]
    if not scripts:
        raise Unparseable  # The shell reads its script from a file or its input.
    return scripts


def _wrapped(program: str, arguments: list[str]) -> list[list[str]]:
    """The commands that a wrapper may start."""
    if program == "xargs":
        arguments = _with_input(arguments)
        return [[*arguments[start:], EXPANDED] for start in _operand_starts(arguments)]
    if program in ("env", "sudo"):
        arguments = [word for word in arguments if word[:1] == "-" or "=" not in word[1:]]
    starts = _operand_starts(arguments)
    # In `sudo -u root -s`, what looks like the command may be an option's value.
    certain = [at for at in starts if at == 0 or not _is_option(arguments[at - 1])]
    options = arguments[: certain[0]] if certain else arguments
    if program in SCRIPT_OPTIONS:
        short, names = SCRIPT_OPTIONS[program]
        if letters(options) & short or any(word.startswith(names) for word in options):
            raise Unparseable
    if program in WRAPPERS_WITH_OPERAND:
        starts = [at + 1 + skip for at in starts for skip in _operand_starts(arguments[at + 1 :])]
    return [arguments[start:] for start in starts]


def _with_input(arguments: list[str]) -> list[str]:
    """The arguments of `xargs`, marked wherever it will put its input."""
    mark = "{}"
    words = []
    rest = iter(arguments)
    for word in rest:
        if word.startswith("-I"):
            mark = word[2:] or next(rest, mark)
        else:
            words.append(word if _is_option(word) else word.replace(mark, EXPANDED))
    return words


def _operand_starts(words: list[str]) -> list[int]:
    """Where the first operand may be, given that any option might take a value."""
    starts = []
    for at, word in enumerate(words):
        if _is_option(word):
            continue
        starts.append(at)
        if at == 0 or not _is_option(words[at - 1]) or words[at - 1] == "--":
            break
    return starts


def _fits(words: list[str], pattern: str) -> bool:
    program, *wanted = pattern.removesuffix(":*").split()
    if not fnmatchcase(words[0], program.rpartition("/")[2]):
        return False
    is_prefix = pattern.endswith(":*") or wanted[-1:] == ["*"] or program.endswith("*")
    wanted = wanted[:-1] if wanted[-1:] == ["*"] else wanted
    arguments = words[1:]
    if is_prefix:  # Options count wherever they stand: `rm -r` is also `rm x -fr`.
        while wanted and _has_option(arguments, wanted[-1]):
            wanted.pop()
        if not wanted:
            return True
    glob = " ".join(wanted)
    for start in {0, *_operand_starts(arguments)}:  # `git -C x reset` is still `git reset`.
        if EXPANDED in "".join(arguments[start : start + max(1, len(wanted))]):
            return True
        line = " ".join(arguments[start:])
        if fnmatchcase(line, glob) or (is_prefix and fnmatchcase(line, f"{glob}[ :]*")):
            return True
    return False


def _has_option(arguments: list[str], option: str) -> bool:
    if option.startswith("--"):
        return any(word.startswith(option) for word in arguments)
    return option.startswith("-") and letters([option]) <= letters(arguments)


def letters(words: list[str]) -> set[str]:
    """The one-letter options among these words."""
    return {char for word in words if word[:1] == "-" and word[:2] != "--" for char in word[1:]}


def _is_option(word: str) -> bool:
    return word.startswith(("-", "+"))


def _is_assignment(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.removesuffix("+").isidentifier()
