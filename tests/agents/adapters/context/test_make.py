import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

GO = {"go.mod": "module shop", "a_test.go": ""}


def test_a_c_project_uses_its_makefile(inspect):
    text = "all: calc\ncalc: main.c\n\t$(CC) -o $@ $<\ninclude checks.mk\n"
    context = inspect({"Makefile": text, "checks.mk": "check: calc ; ./calc", "main.c": ""})
    assert (context.test_command, context.build_command) == ("make -k check", "make all")
    assert (context.setup_command, context.entry_points) == (None, ["main.c"])


@pytest.mark.parametrize(
    "text",
    [
        ".PHONY: test\n",
        "test := yes\n",
        "# test:\n#\t./run\n",
        "define help\ntest:\n\t./run\nendef\n",
        "test:\n\t@echo no tests yet\n",
        "test: up\n\t./run\nup:\n\tdocker compose up -d\n",
        "RUN = docker run x\ntest:\n\t$(RUN) ./run\n",
        "test:\n\t$(MAKE) deps\n\t./run\ndeps:\n\tpip install x\n",
        "test:\n\tclang-format -i main.c && ./run\n",
    ],
)
def test_a_target_that_is_not_real_or_cannot_work_is_no_command(inspect, text):
    assert inspect({"Makefile": text, "main.c": ""}).test_command is None


@pytest.mark.parametrize(
    ("recipe", "command"),
    [
        ("go test -tags sqlite ./...", "make test"),
        ("TZ=UTC go test \\\n\t\t./...", "make test"),
        ("go test -v ./...", "go test ./..."),
        ("TZ=UTC gotestsum ./...", "go test ./..."),
        ("go test -tags a ./a\n\tgo test -tags b ./b", "go test ./..."),
    ],
)
def test_a_target_wins_only_with_settings_that_the_default_lacks(inspect, recipe, command):
    assert inspect({"Makefile": f"test:\n\t{recipe}\n", **GO}).test_command == command


def test_a_target_fills_a_gap_only_with_programs_that_setup_brings(inspect):
    text = "test:\n\tpython3 check.py\nlint:\n\tpylint .\nbuild:\n\tpython -m build\n"
    context = inspect({"Makefile": text, "check.py": ""})
    assert context.test_command == "make test"
    assert context.lint_command is context.build_command is None


def test_the_scripts_of_a_c_project_do_not_take_its_place(inspect):
    files = {"a.c": "", "b.c": "", "tools/gen.py": "", "Makefile": "test:\n\t./run\n"}
    assert inspect(files).test_command == "make -k test"


@settings(
    max_examples=60, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.lists(st.sampled_from([*":=\n\t \\#;", "test", "A", "$(A)", "$(MAKE)", "define "])))
def test_any_makefile_gives_a_fixed_command_or_none(inspect, parts):
    assert inspect({"Makefile": "".join(parts)}).test_command in (None, "make -k test")
