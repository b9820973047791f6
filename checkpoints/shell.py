"""Parses a shell script into commands and words, in one pass. Nothing is run or expanded.

ddl's rules and the server's command policy both use it. `shlex` forgets what was quoted, and does
not look inside `"$(…)"`. tree-sitter-bash is slow for a hook to load, and overlooks commands with
no error: it takes the line after `a | b | c` for arguments of `c` if that line has a redirection.
"""

import re

# Stands for a part of a word that only running the script would reveal.
UNKNOWN = "\N{OBJECT REPLACEMENT CHARACTER}"
DEEPEST = 30

_BLANKS = re.compile(r"(?:[ \t\r]|\\\n)*(?:#[^\n]*)?")
_REDIRECTION = re.compile(r"\d{0,3}(<<<|<<-?|[<>]&|<>|>>|>\||[<>](?!\())|&>>?")
_OPERATOR = re.compile(r";;&?|;&|&&|\|\||\|&?|[;&\n()]")
_ARITHMETIC = re.compile(r"\$?\(\((?:[^()$`]|\$(?!\()|\([^()]{0,200}\)){0,200}\)\)")
_EMPTY_PARENTHESES = re.compile(r"[ \t]*\([ \t]*\)")
_PLAIN = re.compile(r"""[^ \t\r\n;&|()<>'"`$\\]+""")
_QUOTED_PLAIN = re.compile(r'[^"`$\\]+')
_SINGLE_QUOTED = re.compile(r"'([^']*)(')?")
_ESCAPE_QUOTED = re.compile(r"\$'((?:[^'\\]|\\.)*)(')?", re.DOTALL)
_BACKQUOTED = re.compile(r"`((?:[^`\\]|\\.)*)(`)?", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:(\w+|[@*#?$!-])|\{(\w*)[^{}`(]{0,200}\})")
_LINE = re.compile(r"([^\n]*)\n?")
_LEADING_KEYWORDS = ("!", "if", "then", "elif", "else", "while", "until", "do")


class Unparseable(Exception):
    """What the script will run cannot be told from its text."""


class TooDeep(Unparseable):
    """Commands are nested more than DEEPEST levels."""


class Guess(str):
    """Part of a word that the shell expands. It holds the likely value, or UNKNOWN."""


# Text with its quoting removed, and the commands whose output is substituted into it.
Word = list["str | list[Command]"]


class Command:  # Not a dataclass: importing `dataclasses` would slow the hook.
    def __init__(self, piped: bool = False) -> None:
        self.words: list[Word] = []
        self.piped = piped  # It reads what the command before it writes.
        self.group: list[Command] = []  # What its ( ) or { } holds.
        self.stdin: Word | None = None  # Its heredoc or here-string, or what `<` yields.
        self.targets: list[Word] = []  # The words of its other redirections.
        self.defines = ""  # The name of a function.

    def __bool__(self) -> bool:
        return bool(self.words or self.group or self.defines)

    def read_from(self, stdin: Word) -> None:
        if self.stdin:  # The shell still expands a redirection that a later one overrides.
            self.targets.append(self.stdin)
        self.stdin = stdin


def parse_script(script: str, depth: int = 0, strict: bool = False) -> list[Command]:
    """The script's commands. Broken syntax is read as far as it goes.

    With `strict`, syntax that is broken, or could hide a command, raises `Unparseable` instead.
    """
    return _Reader(script, depth, strict).commands()


class _Reader:
    def __init__(self, text: str, depth: int, strict: bool) -> None:
        self._strict = strict
        self._text = text
        self._at = 0
        self._depth = depth
        # Those still to read: command, delimiter, whether that is quoted, and indent to strip.
        self._heredocs: list[tuple[Command, str, bool, str]] = []

    def commands(self, closer: str = "") -> list[Command]:
        self._depth += 1
        if self._depth > DEEPEST:
            raise TooDeep
        commands = [Command()]
        in_pattern = False  # Of a `case`, where words name no program.
        while self._take(_BLANKS) and self._at < len(self._text):
            command = commands[-1]
            self._doubt_if(in_pattern)
            # To bash `((…))` is arithmetic, but dash runs it as two subshells.
            if not self._strict and self._sees("((") and self._take(_ARITHMETIC):
                continue
            if redirection := self._take(_REDIRECTION):
                self._redirect(command, redirection[1] or "")
            elif found := self._take(_OPERATOR):
                operator = found[0]
                if operator == "\n":
                    self._read_heredocs()
                if in_pattern:
                    in_pattern = operator != ")"
                elif operator == closer:
                    break
                elif operator == "(":
                    command.group += self.commands(")")
                elif command or operator != "\n":
                    self._doubt_if(operator == ")")
                    commands.append(Command(piped=operator in ("|", "|&")))
                    in_pattern = operator in (";;", ";&", ";;&")
            else:
                start = self._at
                word = self._word()
                written = self._text[start : self._at]
                if in_pattern:
                    in_pattern = written != "esac"
                elif written == closer and not command.words:
                    break
                elif written == "in" and len(command.words) == 2 and command.words[0] == ["case"]:
                    commands.append(Command())
                    in_pattern = True
                else:
                    self._add(command, word, written)
        else:
            self._doubt_if(closer == ")")
        self._depth -= 1
        return commands

    def _add(self, command: Command, word: Word, written: str) -> None:
        if self._take(_EMPTY_PARENTHESES) or command.words == [["function"]]:
            self._doubt_if(bool(command.words))
            command.words, command.defines = [], written
        elif command.words:
            command.words.append(word)
        elif written == "{":
            command.group += self.commands("}")
        elif written not in _LEADING_KEYWORDS:
            command.words.append(word)

    def _redirect(self, command: Command, operator: str) -> None:
        self._take(_BLANKS)
        start = self._at
        word = self._word()
        self._doubt_if(self._at == start)
        if operator in ("<<", "<<-"):
            written = self._text[start : self._at]
            delimiter = re.sub(r"""['"\\]""", "", written)
            indent = "\t" if operator == "<<-" else ""
            self._heredocs.append((command, delimiter, delimiter != written, indent))
        elif operator == "<<<":
            command.read_from(word)
        elif operator == "<":
            command.read_from([part for part in word if not isinstance(part, str)])
        else:
            command.targets.append(word)

    def _read_heredocs(self) -> None:
        for command, delimiter, quoted, indent in self._heredocs:
            lines = []
            while self._at < len(self._text) and (line := self._take(_LINE)):
                if line[1].strip("\t\r") == delimiter:
                    self._doubt_if(line[1].lstrip(indent) != delimiter)
                    break
                lines.append(line[0])
            else:
                self._doubt_if(True)
            body = "".join(lines)
            self._doubt_if(not quoted and ("$(" in body or "`" in body))
            reader = _Reader(body, self._depth, strict=False)
            command.read_from([body] if quoted else reader._quoted(closer=""))
        self._heredocs = []

    def _word(self) -> Word:
        word: Word = []
        while self._at < len(self._text):
            if plain := self._take(_PLAIN):
                word.append(plain[0])
                if plain[0].endswith("=") and self._skip("("):
                    items = [part for c in self.commands(")") for w in c.words for part in w]
                    word += items  # An array: its words are values.
            elif single := self._take(_SINGLE_QUOTED):
                self._doubt_if(not single[2])
                word.append(single[1])
            elif escaped := self._take(_ESCAPE_QUOTED):
                self._doubt_if(not escaped[2])
                word.append(Guess(escaped[1].replace("\\n", "\n")))
            elif self._skip('"'):
                word += self._quoted(closer='"')
            elif self._skip("<(") or self._skip(">("):
                word.append(self.commands(")"))
            elif self._skip("\\"):
                word.append(self._character().strip("\n"))
            elif self._sees("$") or self._sees("`"):
                word.append(self._expansion())
            else:
                break
        return word

    def _quoted(self, closer: str) -> Word:
        word: Word = []
        while self._at < len(self._text):
            if closer and self._skip(closer):
                return word
            if plain := self._take(_QUOTED_PLAIN):
                word.append(plain[0])
            elif self._skip("\\"):
                escaped = self._character()
                word.append(escaped.strip("\n") if escaped in f"$`\\\n{closer}" else f"\\{escaped}")
            else:
                word.append(self._expansion())
        self._doubt_if(bool(closer))
        return word

    def _expansion(self) -> str | list[Command]:
        if self._take(_ARITHMETIC):
            return Guess(UNKNOWN)
        if self._skip("$("):
            return self.commands(")")
        if backquoted := self._take(_BACKQUOTED):
            self._doubt_if(not backquoted[2])
            script = re.sub(r"\\([`$\\])", r"\1", backquoted[1])
            return parse_script(script, self._depth, self._strict)
        if variable := self._take(_VARIABLE):
            return Guess({"HOME": "~", "SHELL": "sh"}.get(variable[1] or variable[2], UNKNOWN))
        self._doubt_if(self._sees("${"))  # It nests other expansions, or is never closed.
        return Guess(self._character())

    def _doubt_if(self, is_doubtful: bool) -> None:
        if is_doubtful and self._strict:
            raise Unparseable

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _sees(self, text: str) -> bool:
        return self._text.startswith(text, self._at)

    def _skip(self, text: str) -> bool:
        if seen := self._sees(text):
            self._at += len(text)
        return seen

    def _character(self) -> str:
        self._doubt_if(self._at >= len(self._text))
        self._at += 1
        return self._text[self._at - 1 : self._at]
