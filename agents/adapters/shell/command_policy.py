"""Commands that no task needs. The sandbox is the guard: this tells a model early, and why."""

import posixpath
import re
from collections.abc import Collection, Sequence

from checkpoints.shell import UNKNOWN, Command, TooDeep, Word, parse_script

LONGEST_COMMAND = 100_000

_AS_ROOT = (
    "{} is not allowed: commands run as an ordinary user. Run the command without it. If the task "
    "needs a system package, ask a person."
)
_FORMATS = "{} is not allowed: it formats a disk. Use a temporary folder for scratch space."
_HALTS = (
    "{} is not allowed: it stops the machine. To end a process that you started, use kill with "
    "its id."
)
_WIPES = (
    "Deleting all of {} is not allowed. Name the files or folders to delete, by paths inside the "
    "workspace."
)
_RUNS_DOWNLOAD = (
    "Running a download as a script is not allowed: nobody has reviewed it. Declare what you need "
    "in the project's dependency files, or ask a person."
)
_TOO_MUCH = (
    "This command is too long or too deeply nested to check. Write long text with write_file, and "
    "run a shorter command."
)

_REFUSED = (
    (re.compile(r"sudo|sudoedit|su|doas|pkexec"), _AS_ROOT),
    (re.compile(r"mkfs(\.\w+)?|mke2fs|mkswap|wipefs"), _FORMATS),
    (re.compile(r"shutdown|reboot|halt|poweroff"), _HALTS),
)
_HALTING_ARGUMENTS = {
    "systemctl": ("poweroff", "reboot", "halt"),
    "init": ("0", "6"),
    "telinit": ("0", "6"),
}
_SYSTEM_PROGRAMS = re.compile(r"(/+(usr/+)?(local/+)?s?bin/+)?([^/]+)")
_VITAL = re.compile(r"(~|/+(bin|boot|dev|etc|home|lib|lib64|opt|root|sbin|usr|var)?)(/?\.?\*+)?")
_ASSIGNMENT = re.compile(r"\w+\+?=")
_DOWNLOADERS = ("curl", "wget")
_SHELLS = ("sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "csh", "tcsh")
_INTERPRETER = re.compile(r"python[\d.]*|perl|ruby|node|php")
# Programs that start another: their options that take a value, and how many operands come first.
_WRAPPERS = {
    **dict.fromkeys(("builtin", "busybox", "command", "nohup", "setsid"), ("", 0)),
    "env": ("-u -C --unset --chdir", 0),
    "exec": ("-a", 0),
    "flock": ("-w -E --timeout", 1),
    "ionice": ("-c -n --class --classdata", 0),
    "nice": ("-n --adjustment", 0),
    "stdbuf": ("-i -o -e", 0),
    "time": ("-f -o --format --output", 0),
    "timeout": ("-k -s --kill-after --signal", 1),
    "watch": ("-n --interval", 0),
    "xargs": ("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs", 0),
}
# Stands for text that came from the network.
_DOWNLOAD = "\ufdd0"


class _Refused(Exception):
    pass


def command_refusal(command: str) -> str | None:
    """Why this shell command may not run, in words for the model. None if it may."""
    if len(command) > LONGEST_COMMAND:
        return _TOO_MUCH
    try:
        _DryRun().script(command.replace(_DOWNLOAD, UNKNOWN), stdin="")
    except _Refused as refusal:
        return str(refusal)
    except TooDeep:
        return _TOO_MUCH
    return None


class _DryRun:
    """Follows a script without running it. Methods return as much of its output as is known."""

    def __init__(self) -> None:
        self._allowance = 5 * LONGEST_COMMAND  # Scripts inside scripts are read more than once.
        self._depth = 0
        self._folder = "workspace"
        self._functions: set[str] = set()

    def script(self, text: str, stdin: str) -> str:
        self._spend(len(text))
        return self._commands(parse_script(text, self._depth), stdin)

    def _spend(self, work: int) -> None:
        self._allowance -= work
        if self._allowance < 0:
            raise _Refused(_TOO_MUCH)

    def _commands(self, commands: list[Command], stdin: str) -> str:
        self._depth += 1
        output, downloads, folder = "", False, self._folder
        for command in commands:
            output = self._command(command, output if command.piped else stdin)
            downloads = downloads or _DOWNLOAD in output
        self._depth -= 1
        self._folder = folder
        return _DOWNLOAD if downloads else ""

    def _command(self, command: Command, stdin: str) -> str:
        if command.defines:
            self._functions.add(command.defines)
        if command.stdin is not None:
            stdin = self._text(command.stdin, stdin)
        words = [self._text(word, stdin) for word in command.words]
        output = self._commands(command.group, stdin) or self._call(words, stdin)
        for target in command.targets:
            self._text(target, output)
        return output

    def _text(self, word: Word, stdin: str) -> str:
        return "".join(
            part if isinstance(part, str) else self._commands(part, stdin) or UNKNOWN
            for part in word
        )

    def _call(self, words: list[str], stdin: str) -> str:
        program, *arguments = self._unwrapped(words) or [""]
        if program.startswith(_DOWNLOAD):
            raise _Refused(_RUNS_DOWNLOAD)
        if program in self._functions:
            return ""
        _check_program(program, arguments)
        if program in _DOWNLOADERS:
            return _DOWNLOAD
        if program in ("echo", "printf"):
            return " ".join(_operands(arguments)).replace("\\n", "\n")
        if program in ("cat", "tee") and _DOWNLOAD not in arguments:
            return stdin
        if program in (*_SHELLS, "source", "."):
            return self._shell(arguments, stdin)
        if program == "eval":
            return self.script(" ".join(arguments), stdin)
        if _INTERPRETER.fullmatch(posixpath.basename(program)):
            _check_interpreter(arguments, stdin)
        elif program == "cd":
            self._folder = self._resolved(next(iter(_operands(arguments)), "~"))[:1000]
        elif program == "rm":
            self._remove(arguments)
        elif program == "find":
            self._find(arguments)
        return _DOWNLOAD if _DOWNLOAD in stdin or _DOWNLOAD in arguments else ""

    def _unwrapped(self, words: list[str]) -> list[str]:
        """The program that is started in the end, by its bare name, and its arguments."""
        while words:
            self._spend(len(words))
            if _ASSIGNMENT.match(words[0]):
                words = words[1:]
                continue
            # A project's own `scripts/shutdown` is not the system's.
            system = _SYSTEM_PROGRAMS.fullmatch(words[0])
            program, arguments = system[4] if system else words[0], words[1:]
            only_looks = program == "command" and arguments[:1] in (["-v"], ["-V"])
            if program not in _WRAPPERS or only_looks:
                return [program, *arguments]
            with_value, operands = _WRAPPERS[program]
            words = _operands(arguments, with_value.split())[operands:]
        return []

    def _shell(self, arguments: list[str], stdin: str) -> str:
        operands = _operands(arguments, ("-o", "-O", "-euo", "-eo", "-euxo", "--rcfile"))
        letters = _letters(arguments[: len(arguments) - len(operands)])
        if "n" in letters:  # It only checks the syntax.
            return ""
        if "c" in letters and operands:
            return self.script(operands[0], stdin)
        if "s" in letters or not operands or operands[0] == "/dev/stdin":
            return self.script(stdin, "")
        if _DOWNLOAD in operands[0]:
            raise _Refused(_RUNS_DOWNLOAD)
        return ""

    def _remove(self, arguments: list[str]) -> None:
        if "--recursive" in arguments or "r" in _letters(arguments).lower():
            self._check_deletion(arguments)

    def _find(self, arguments: list[str]) -> None:
        if arguments[1:] == ["-delete"]:
            self._check_deletion(arguments[:1])
        started: list[str] | None = None
        for argument in arguments:
            if argument in ("-exec", "-execdir"):
                started = []
            elif started is not None and argument in (";", "+"):
                self._call(started, "")
                started = None
            elif started is not None:
                started.append(argument)

    def _check_deletion(self, arguments: list[str]) -> None:
        for path in arguments:
            if path[:1] not in "-" and (vital := _VITAL.fullmatch(self._resolved(path))):
                raise _Refused(_WIPES.format(vital[1]))

    def _resolved(self, path: str) -> str:
        return posixpath.normpath(path if path[:1] == "~" else posixpath.join(self._folder, path))


def _check_program(program: str, arguments: list[str]) -> None:
    for names, reason in _REFUSED:
        if names.fullmatch(program):
            raise _Refused(reason.format(program))
    if (first := _operands(arguments)[:1]) and first[0] in _HALTING_ARGUMENTS.get(program, ()):
        raise _Refused(_HALTS.format(f"{program} {first[0]}"))


def _check_interpreter(arguments: list[str], stdin: str) -> None:
    """A download may be its data, but not its program."""
    operands = _operands(arguments)
    options = arguments[: len(arguments) - len(operands)]
    reads_program = "-" in options or not (operands or set(_letters(options)) & set("cempr"))
    if (stdin if reads_program else "".join(operands[:1])).startswith(_DOWNLOAD):
        raise _Refused(_RUNS_DOWNLOAD)


def _operands(arguments: list[str], with_value: Collection[str] = ()) -> list[str]:
    """What follows the leading options."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in with_value else 1
    return arguments[at:]


def _letters(arguments: Sequence[str]) -> str:
    """The short options among these."""
    return "".join(word[1:] for word in arguments if word[:1] == "-" and word[:2] != "--")
