import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.syntax.every_line import counting_every_line


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scripts")

    def run(command, shell="bash"):
        argv = [shell, "-c", counting_every_line(command)]
        variables = {"TMPDIR": str(folder), "PATH": "/usr/bin:/bin"}
        return subprocess.run(argv, cwd=folder, env=variables, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    "command",
    [
        "false\ntrue",
        "false\r\ntrue\r\n",
        "false; true",
        "true | true | false\necho x 2>&1",
        "true | true | false # a comment\n\ntrue && true",
        "true | true | false > log\necho x > log",
        "false | cat | cat\ntrue | true | true\necho x 2>&1",
        "false\n\\echo x",
        "false && true\ntrue",
        "! true # a comment\ntrue",
        "false\nexit 0",
        "false\ntrue &",
        "false | tee log",
        "cd . && false 2>&1 | tail -5",
        "false | grep -v warning | cat",
        "sh <<'EOF'\nexit 1\nEOF\ntrue",
        "sh <<EOF | tee log\nexit 1\nEOF",
        "for word in false true; do $word; done > log",
        "(cd . && { false; true; })",
        "if false; then :; elif true; then false; true; else :; fi",
        "case a in a) false; true;; esac",
        "set -e; f() { false; true; }; f; true",
        "true\nif then",
        "cd . && false --exit\ntrue",
        "cd . && false test --continue\ntrue",
        "false\ntrue || exit $?",
        "false\nif true; then true; echo $?; fi",
        'false; echo "Exit code: $?"',
        "false & true & wait",
        "((1 == 2))\ntrue",
        "false | /usr/bin/tee pipefail.log",
        "test -e absent && grep -q x absent\ntrue",
        "[ -d . ] && cd absent\ntrue",
        "true\ntest -e absent && rm absent",
    ],
)
def test_a_failure_anywhere_fails_the_command(run, command):
    assert run(command).returncode


@pytest.mark.parametrize(
    "command",
    [
        "true\r\ntrue\r\n",
        "cd /usr; export A=1\ntest $PWD$A = /usr1",
        "false || true\n(false; false) || true",
        "sh -c 'exit 2'; test $? -eq 2",
        "{ echo refused; false; } | cat > log || true; true",
        "sh -c 'echo refused; exit 2' | grep -q refused; true",
        'test -z "$(grep nothing /dev/null | head -1)"; true',
        "grep -q x /dev/null && { echo found; exit 1; }\ntrue",
        "n=0; ((n++)); while false; do :; done; if false; false; then :; fi",
        "false &\ntrue",
        "[ -f .env ] && . ./.env\ntrue",
        "set -e\ntest -d absent && export A=1\ntrue",
        "command -v absent >/dev/null 2>&1 && absent install >log\ntrue",
        "yes | head -1",
        "sleep 9 & server=$!; true; kill $server; wait $server; true",
        "false; case $? in 1) true;; esac; false; if [ $? = 1 ]; then true; fi",
        "echo 'a\n%s \"b\"' \\\n é; true",
        "(failed=0; true || failed=1; exit $failed)",
        "",
    ],
)
def test_a_failure_that_the_script_expects_is_none(run, command):
    done = run(command)

    assert (done.returncode, done.stderr) == (0, "")


def test_a_single_command_runs_as_it_is():
    assert counting_every_line("cd a && pytest -q") == "cd a && pytest -q"


@settings(derandomize=True, database=None, max_examples=30, deadline=None)
@given(
    st.lists(st.integers(0, 3), min_size=2, max_size=4),
    st.sampled_from(["\n", "; ", " # note\n\n"]),
    st.sampled_from(["bash", "sh"]),
)
def test_every_line_runs_and_each_that_failed_is_named(run, codes, separator, shell):
    lines = [f"sh -c 'echo ran; exit {code}'" for code in codes]
    done = run(separator.join(lines), shell)

    assert bool(done.returncode) == any(codes)
    assert [line for line in done.stdout.splitlines() if line] == ["ran"] * len(codes) + [
        f"[Exit code {code} from: {line}]" for code, line in zip(codes, lines, strict=True) if code
    ]
