"""Makefiles: their real targets, and when one is a better command than the ecosystem's own."""

import dataclasses
import re
from dataclasses import dataclass, field

from agents.adapters.context.files import RepositoryFiles
from agents.adapters.context.findings import Findings
from agents.adapters.context.shell import can_judge_offline

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # In the order in which make looks.

_ASSIGNMENT = re.compile(r"(?:export |override )?([\w.-]+)[ \t]*(:{0,2}|[?+!])=(.*)")
_RULE = re.compile(r"([^:=#\t][^:=#]*)::?([^=;#]*)(?:;(.*)|#.*)?")
_VARIABLE = re.compile(r"\$[({]([\w.-]+)[)}]")
_SUBMAKE = re.compile(r"\bmake((?: +[\w.-]+)+)")
_SETTING = r"\w+=\S* +"
# These choose which tests run, or against what. The default command would run something else.
_SELECTS = re.compile(
    rf"^{_SETTING}|\s(-tags|-short|--(all-)?features|--settings|--ds|--ignore|--doctest-modules)\b"
    r"""|\s-m ["']not """
)
_ALWAYS_THERE = frozenset(
    [
        "make",
        "cc",
        "gcc",
        "g++",
        "c++",
        "sh",
        "bash",
        "cd",
        "echo",
        "printf",
        "test",
        "[",
        "true",
        "exit",
        "set",
        "mkdir",
        "rm",
        "cp",
        "cat",
        "diff",
        "grep",
        "find",
        "touch",
    ]
)
_LONGEST_LINE = 4_000
_MOST_LINES = 10_000


@dataclass
class _Makefile:
    variables: dict[str, str] = field(default_factory=lambda: {"MAKE": "make", "CC": "cc"})
    needs: dict[str, list[str]] = field(default_factory=dict)
    recipes: dict[str, list[str]] = field(default_factory=dict)

    def expand(self, text: str) -> str:
        for _ in range(4):
            text = _VARIABLE.sub(lambda name: self.variables.get(name[1], "")[:500], text)
            text = text[:_LONGEST_LINE]
        return text

    def commands(self, target: str) -> list[str]:
        """Every line that making the target would run."""
        reached = {target}
        lines: list[str] = []
        pending = [target]
        while pending and len(lines) < 500:
            name = pending.pop()
            own = [self.expand(line).lstrip("@-+ \t") for line in self.recipes.get(name, [])[:200]]
            lines += [
                line for line in own if line and not re.match(r"#|echo [^;&|]*$|\$\(info", line)
            ]
            called = [
                word for line in own for words in _SUBMAKE.findall(line) for word in words.split()
            ]
            others = {*self.expand(" ".join(self.needs.get(name, []))).split(), *called} - reached
            reached |= others
            pending += sorted(others)
        return lines

    def usable(self, *targets: str) -> tuple[str, list[str]]:
        """The first target that does something and can run offline, with its command lines."""
        for target in targets:
            lines = self.commands(target)
            if lines and can_judge_offline("\n".join(lines)):
                return target, lines
        return "", []


def detect_make(files: RepositoryFiles) -> Findings | None:
    """Detect a project that has only a Makefile. The operator provides its tools."""
    makefile = _read(files)
    test, _ = makefile.usable("test", "tests", "check")
    lint, lines = makefile.usable("lint")
    build, _ = makefile.usable("build", "all")
    if not (test or build):
        return None
    return Findings(
        languages=("c", "c++"),
        entry_points=list(filter(files.has, ("main.c", "src/main.c", "main.cpp", "src/main.cpp"))),
        test_command=f"make -k {test}" if test else None,
        lint_command="make lint" if lint and _programs(lines) <= _ALWAYS_THERE else None,
        build_command=f"make {build}" if build else None,
    )


def with_make_targets(files: RepositoryFiles, found: Findings) -> Findings:
    """Use make targets for missing commands, and for tests whose settings are in the Makefile."""
    makefile = _read(files)
    ours = (found.setup_command, found.test_command, found.lint_command, found.build_command)
    installed = _ALWAYS_THERE.union(re.findall(r"[\w.-]+", " ".join(filter(None, ours))))
    installed |= {"python", "unittest"} if "python" in found.languages else set()
    installed |= {"node", "npx"} if "javascript" in found.languages else set()

    def runnable(*targets: str) -> tuple[str | None, list[str]]:
        target, lines = makefile.usable(*targets)
        return (f"make {target}", lines) if target and _programs(lines) <= installed else (None, [])

    test, lines = runnable("test", "tests", "check")
    knows_better = len(lines) == 1 and bool(_SELECTS.search(lines[0]))
    test = test if knows_better or not found.is_tested else None
    # A target whose programs the operator must provide is better than no test at all.
    target, _ = makefile.usable("test", "tests")
    last_resort = f"make -k {target}" if target else None
    return dataclasses.replace(
        found,
        test_command=test or found.test_command or last_resort,
        lacks_tests=found.lacks_tests and not test,
        lint_command=found.lint_command or runnable("lint")[0],
        build_command=found.build_command or runnable("build")[0],
    )


def programs_for_checks(files: RepositoryFiles) -> set[str]:
    """The programs that the test and lint targets start."""
    makefile = _read(files)
    return _programs(makefile.usable("test", "tests", "check")[1] + makefile.usable("lint")[1])


def _programs(lines: list[str]) -> set[str]:
    """The programs that these lines start, other than the repository's own scripts."""
    programs = set()
    for line in lines:
        for command in re.split(r"[;|]|&&", re.sub(r""""[^"]*"|'[^']*'""", "''", line)):
            command = re.sub(rf"^[ (]*({_SETTING})*", "", command)
            command = re.sub(r"^python3?\b", "python", re.sub(r"^python3? -m ", "", command))
            programs |= set(command.split()[:1])
    return {
        name for name in programs if not re.match(r"\./(?!\.?venv|bin/)|scripts?/|tests?/", name)
    }


def _read(files: RepositoryFiles) -> _Makefile:
    makefile = _Makefile()
    name = next(filter(files.has, MAKEFILES), None)
    text = files.text(name, 200_000) if name else ""
    included = " ".join(re.findall(r"(?m)^-?include (.+)", text)).split()[:20]
    text = "\n".join([text, *(files.text(path, 200_000) for path in included if files.has(path))])
    targets: list[str] = []
    is_definition = False
    for line in text.replace("\\\n", " ").splitlines()[:_MOST_LINES]:
        line = line[:_LONGEST_LINE].rstrip()
        if is_definition or line.startswith("define "):
            is_definition = line.strip() != "endef"
        elif line.startswith("\t"):
            for target in targets:
                makefile.recipes.setdefault(target, []).append(line)
        elif assignment := _ASSIGNMENT.fullmatch(line):
            variable, kind, value = assignment.groups()
            before = makefile.variables.get(variable, "") if kind == "+" else ""
            makefile.variables[variable] = f"{before} {value.partition('#')[0].strip()}".strip()
        elif rule := _RULE.fullmatch(line):
            targets = makefile.expand(rule[1]).split()[:50]
            for target in targets:
                makefile.needs.setdefault(target, []).append(rule[2])
                makefile.recipes.setdefault(target, []).extend(filter(None, [rule[3]]))
    return makefile
