"""What the module for one ecosystem reports about one project."""

from dataclasses import dataclass, field

EVERYTHING_BELOW = ("*",)


@dataclass(frozen=True)
class Findings:
    """One project's commands and facts. Paths and commands are relative to its folder."""

    languages: tuple[str, ...]  # The languages of this ecosystem, which weigh it.
    frameworks: list[str] = field(default_factory=list)
    package_managers: list[str] = field(default_factory=list)
    test_frameworks: list[str] = field(default_factory=list)
    linters: list[str] = field(default_factory=list)
    formatters: list[str] = field(default_factory=list)
    entry_points: list[str] = field(default_factory=list)
    setup_command: str | None = None
    test_command: str | None = None
    lint_command: str | None = None
    build_command: str | None = None
    line_length: int | None = None
    setup_inputs: list[str] = field(default_factory=list)  # Read by set-up, under unusual names.
    members: tuple[str, ...] = ()  # Globs for the folders whose projects these commands cover.
    left_out: list[str] = field(default_factory=list)  # Tests or packages that no command reaches.
    setup_compiles: bool = False  # If so, its output must stay out of the trees that are tested.
    lacks_tests: bool = False  # The test command waits for the first test.

    @property
    def is_tested(self) -> bool:
        return bool(self.test_command) and not self.lacks_tests
