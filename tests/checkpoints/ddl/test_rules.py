import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checkpoints.ddl.calls import ToolCall
from checkpoints.ddl.rules import Rule


def matches(rule, command):
    return Rule(rule).matches(ToolCall("Bash", command), [])


@pytest.mark.parametrize(
    "command",
    [
        "rm",
        "cd x && rm y",
        "false || rm y",
        "ls; rm y",
        "ls\nrm y",
        "ls & rm y",
        "ls | xargs rm",
        "ls | xargs -0 -n 1 -I {} rm {}",
        "(cd x; (rm y))",
        "{ rm y; }",
        "echo $(rm y)",
        'echo "a $(echo ")"; rm y) b"',
        "echo `rm y`",
        "echo ${x:-$(rm y)}",
        "cat <(rm y)",
        "A=1 B='2 3' rm y",
        "env -i A=1 rm y",
        "sudo -u root env nice -n 5 /bin/rm y",
        "timeout -s KILL 5s rm y",
        "\\rm y",
        "r''m y",
        "ls && \\\n  rm y",
        "2>/dev/null >out rm y",
        "sh -c 'rm y'",
        "bash -o pipefail -lc \"cd x && sh -c 'rm y'\"",
        "eval 'rm y'",
        "find . -name '*.o' -exec rm {} \\;",
        "find . -delete",
        "if true; then rm y; fi",
        "for f in *; do rm $f; done",
        "cat <<'END'\nit's text\nEND\nrm y",
        "echo a#b; rm y",
        "sh -c 'a=1; rm y'",
        "bash +e -c 'LC_ALL=C rm y'",
        "env a-b=1 rm y",
        "timeout inf rm y",
        "taskset 1 strace -f rm y",
        "uv run --frozen rm y",
        "for f do rm $f; done",
        "a | b | c\nrm y > log",
        "cd x\n\\rm y",
        "echo `date` `rm y`",
        "cat <$(rm y) <other",
        "((rm y))",
        "f() { rm y; }",
        "$'\\x72m' y",
        "cat <<E\n\tE\n'\nE\nrm y #'",
        "cat <<E\n E\n'\nE\nrm y #'",
    ],
)
def test_a_prefix_rule_sees_the_command_wherever_it_is(command):
    assert matches("Bash(rm:*)", command)


@pytest.mark.parametrize(
    "command",
    [
        "echo 'unclosed",
        "echo $(unclosed",
        "$TOOL y",
        "/bin/r? y",
        "cat script | sh",
        "sh script.sh",
        "sh script.sh -c ls",
        "env -iS 'ls -l'",
        "sudo -u root -s",
        "sudo -i 'ls; ls'",
        "cat commands | xargs env",
        "cat commands | xargs sh -c",
        "cat commands | xargs -I % sh -c %",
        "find . -exec {} \\;",
        'sh -c "$SCRIPT"',
        "source script.sh",
        "cat <<END\n$(ls)\nEND",
        "case $x in a) ls;; esac",
        "(" * 5000,
        "",
    ],
    ids=lambda command: command[:20],
)
def test_a_command_that_cannot_be_parsed_is_checkpointed(command):
    assert matches("Bash(rm:*)", command)


@pytest.mark.parametrize(
    "command",
    [
        "ls -la",
        "rmdir x",
        "echo rm",
        "echo 'a; rm b' \"c | rm d\" '$(rm e)'",
        "grep rm file 2>&1 | sort > rm",
        "ls # ; rm y",
        "sudo echo rm",
        "sudo ls -s",
        "timeout 5 echo rm",
        "uv run pytest rm",
        "ls | xargs -I {} echo {}",
        "cat <<-END\n\trm y\n\tEND",
        "sh -c 'echo rm'",
        "cat > notes <<'END'\nrm y\nEND",
        "[ -f x ] && echo $HOME $((1 + 2))",
        "n=$(($n * 2))",
        "names=(rm mv)",
    ],
)
def test_a_mention_is_not_a_command(command):
    assert not matches("Bash(rm:*)", command)


@pytest.mark.parametrize(
    ("rule", "command", "expected"),
    [
        ("Bash(git reset:*)", "git reset --hard", True),
        ("Bash(git reset:*)", "git -C sub reset", True),
        ("Bash(git reset:*)", "git $VERB", True),
        ("Bash(git reset:*)", "git status", False),
        ("Bash(git reset:*)", "git commit -m reset", False),
        ("Bash(git clean *)", "git clean", True),
        ("Bash(npm run db:*)", "npm run db:drop", True),
        ("Bash(make clean)", "make  clean", True),
        ("Bash(make clean)", "make clean-docs", False),
        ("Bash(/bin/rm:*)", "rm x", True),
        ("Bash(rm -r:*)", "rm x -fr", True),
        ("Bash(rm -r:*)", "rm -f x", False),
        ("Bash(sed -i:*)", "sed -i.bak s/a/b/ x", True),
        ("Bash(git reset --hard:*)", "git reset -q --hard", True),
        ("Bash(git reset --hard:*)", "git reset --soft", False),
        ("Bash(git reset --hard:*)", "git log --hard", False),
        ("Bash(git reset:*)", "echo reset | xargs git", True),
        ("Bash(* > *)", "cat a >b", True),
        ("Bash(* > *)", "cat a", False),
        ("Bash(make clean && make)", "make clean && make", True),
        ("Bash(git commit -m 'x')", "git commit -m 'x'", True),
        ("Bash(DROP=1 make:*)", "DROP=1 make db", True),
        (" bash ", "anything", True),
    ],
)
def test_rules_of_several_words(rule, command, expected):
    assert matches(rule, command) is expected


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.text("ab \n;&|()<>'\"`$\\{}#=-", max_size=20))
def test_no_text_after_it_hides_a_command(rest):
    assert matches("Bash(rm:*)", f"rm {rest}")


@pytest.mark.parametrize(
    ("rule", "path", "expected"),
    [
        ("Edit(*)", "a/b/.env", True),
        ("Edit(*.py)", "a/b/c.py", True),
        ("Edit(*.py)", "a/b/c.md", False),
        ("Edit(src/**)", "src/a/b.py", True),
        ("Edit(./src/*.py)", "src/b.py", True),
        ("Edit(src/**)", "docs/src/b.py", False),
        ("Edit(src/*.py)", "src/a/b.py", False),
        ("Edit(src/**/test_*.py)", "src/test_a.py", True),
        ("Edit(migrations/)", "app/migrations/0001.py", True),
        ("Edit(//srv/project/src/**)", "/srv/project/src/a.py", True),
        ("Edit(srv/)", "/srv/project/a.py", False),
        ("Edit(/README.md)", "docs/README.md", False),
        ("Write(*)", "a.py", False),
    ],
)
def test_path_patterns_read_like_gitignore(rule, path, expected):
    assert Rule(rule).matches(ToolCall("Edit"), [path]) is expected


def test_an_mcp_rule_names_a_tool_or_a_server():
    call = ToolCall("mcp__files__write")
    rules = ["mcp__files__write", "mcp__files", "mcp__*", "mcp__file", "mcp__files__read"]

    assert [Rule(rule).matches(call, []) for rule in rules] == [True, True, True, False, False]
