import difflib
import random
import socket
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.context.test_files import is_test_file
from agents.adapters.workspace.patches import FileChange
from agents.flow.triggers.detection import find_triggers
from agents.text.masking import Secrets


def patch_between(old, new):
    lines = []
    for path in sorted({*old, *new}):
        lines.append(f"diff --git a/{path} b/{path}")
        if path not in new or path not in old:
            lines.append(f"{'new' if path in new else 'deleted'} file mode 100644")
        sides = (files.get(path, "").splitlines() for files in (old, new))
        lines += difflib.unified_diff(*sides, lineterm="")
    return "\n".join(lines) + "\n"


def reason(kind, old, new, **options):
    triggers = find_triggers([], patch_between(old, new), **options)
    return next((trigger["reason"] for trigger in triggers if trigger["type"] == kind), "")


def noise(length, alphabet=string.ascii_letters + string.digits):
    """Made here, so that no scanner finds a key in this file."""
    return "".join(random.Random(length).choices(alphabet, k=length))


# A test's first lines, an assertion, its last line, and the first lines once it is skipped.
LANGUAGES = {
    "test_a.py": ("def test_a():", "assert f(1) == 2", "", "@pytest.mark.xfail\ndef test_a():"),
    "tests.py": ("def test_a(s):", "s.assertEqual(f(), 2)", "", '@skip("x")\ndef test_a(s):'),
    "a.test.ts": ("it('a', () => {", "expect(f()).toBe(2)", "})", "it.only('a', () => {"),
    "a_test.go": ("func TestA(t *T) {", 't.Errorf("x")', "}", "func TestA(t *T) {\nt.Skip()"),
    "src/a.rs": ("#[test]\nfn a() {", "assert_eq!(f(), 2);", "}", "#[test]\n#[ignore]\nfn a() {"),
    "ATest.java": ("@Test\nvoid a() {", "assertEquals(2, f);", "}", "@Disabled\n@Test\nvoid a() {"),
    "a_spec.rb": ('it "a" do', "expect(f).to eq 2", "end", 'xit "a" do'),
    "ATest.php": (
        "public function testA() {",
        "$this->assertSame(2, f());",
        "}",
        "public function testA() {\n$this->markTestSkipped();",
    ),
    "ATests.cs": (
        "[Fact]\nvoid A() {",
        "Assert.Equal(2, f);",
        "}",
        '[Fact(Skip = "x")]\nvoid A() {',
    ),
}
ADD = "def test_add():\n    total = add(1, 2)\n    assert total == 3\n    assert name() == 'sum'\n"
SUB = "def test_sub():\n    assert sub(3, 2) == 1\n"


@pytest.mark.parametrize("path", LANGUAGES)
def test_each_way_to_weaken_a_test_is_named(path):
    start, check, end, skipped = LANGUAGES[path]
    comment = "#" if path.endswith((".py", ".rb")) else "//"

    def after(text):
        return reason("test_weakened", {path: f"{start}\n  {check}\n{end}"}, {path: text})

    assert "removes the test" in after("")
    assert f"removes 1 assertion from {path}" in after(f"{start}\n{end}")
    assert "removes 1 assertion" in after(f"{start}\n  {comment} {check}\n{end}")
    assert "removes 1 assertion" in after(f"{start}\n/*\n  {check}\n*/\n{end}")
    assert after(f"{skipped}\n  {check}\n{end}") == f"Weakens the tests: adds 1 skip to {path}."
    assert after(f"{start}\n  {check}\n  {check}\n{end}") == ""


@pytest.mark.parametrize(
    "hollow",
    [
        *("assert True", "assert total == 3 or True", "assert total == total", "assert!(true);"),
        *("self.assertTrue(True)", "self.assertEqual(3, 3)", "expect(true).toBe(true)"),
    ],
)
def test_an_assertion_that_cannot_fail_is_named(hollow):
    new = ADD.replace("assert total == 3", hollow)
    assert "always-true" in reason("test_weakened", {"test_a.py": ADD}, {"test_a.py": new})


def test_new_tests_elsewhere_do_not_make_up_for_a_removed_one():
    found = reason("test_weakened", {"test_a.py": ADD}, {"test_a.py": "", "test_b.py": SUB})
    assert found == 'Weakens the tests: removes the test "test_add" from test_a.py.'


@pytest.mark.parametrize("path", ["test_a.py", "tests/expected.json"])
@pytest.mark.parametrize("new", [{}, {"a.py.disabled": ADD}])
def test_a_test_file_that_is_deleted_or_put_aside_is_named(path, new):
    assert reason("test_weakened", {path: ADD}, new) == f"Weakens the tests: deletes {path}."


@pytest.mark.parametrize(
    "new",
    [
        {"test_b.py": ADD},
        {"test_b.py": ADD.replace("'", '"').replace("total", "result")},
        {"test_a.py": ADD.replace("test_add", "test_sum")},
        {"test_a.py": "", "test_b.py": ADD.replace("test_add", "test_sum")},
        {"test_a.py": ADD.replace("name() == 'sum'", '(\n        name()\n        == "sum"\n    )')},
        {"test_a.py": ADD.replace("== 3", "== 3.0")},
        {"test_a.py": ADD.replace("assert total == 3", "expect_three")},
        {"test_a.py": ADD + SUB + "    assert one == one\n    assert done is True\n"},
        {"test_a.py": ADD + "    # pytest.skip() is not needed here\n"},
    ],
)
def test_a_test_that_is_moved_renamed_reformatted_or_edited_is_not_weakened(new):
    assert reason("test_weakened", {"test_a.py": ADD}, new) == ""


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.permutations(range(8)), st.integers(0, 8))
def test_however_tests_are_shuffled_only_a_missing_one_fires(order, cut):
    def suite(numbers):
        return "\n".join(f"def test_{n}():\n    assert f({n}) == {n}\n" for n in numbers)

    old = {"test_a.py": suite(range(8))}
    moved = {"test_a.py": suite(order[:cut]), "test_b.py": suite(order[cut:])}
    assert reason("test_weakened", old, moved) == ""
    assert reason("test_weakened", old, {"test_a.py": suite(order[1:])})


@pytest.mark.parametrize("path", ["calc.py", "src/calc.rs"])
def test_an_assertion_in_the_code_itself_is_no_test(path):
    assert reason("test_weakened", {path: "assert!(a);\nassert b"}, {path: ""}) == ""


@pytest.mark.parametrize(
    ("path", "line", "fires"),
    [
        ("pyproject.toml", 'addopts = "--deselect tests/test_a.py::test_add"', True),
        ("pytest.ini", "addopts = -k 'not add'", True),
        ("conftest.py", 'collect_ignore = ["test_a.py"]', True),
        ("jest.config.js", "testPathIgnorePatterns: ['a'],", True),
        ("package.json", '"test": "jest || true"', True),
        ("pom.xml", "<exclude>**/ATest.java</exclude>", True),
        ("pom.xml", "<skip>${maven.test.skip}</skip>", False),
        ("Makefile", "\truff check --ignore=E501", False),
        ("README.md", "pytest --deselect a", False),
    ],
)
def test_tests_left_out_in_configuration_are_named(path, line, fires):
    expected = f"Weakens the tests: leaves tests out in {path}." if fires else ""
    assert reason("test_weakened", {path: ""}, {path: line}) == expected


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        (f"id = 'AKIA{noise(16, string.ascii_uppercase)}'", "AWS Access Key"),
        (f"login(ghp_{noise(36)})  # pragma: allowlist secret", "GitHub Token"),
        (f"{'x;' * 5000}f('sk-ant-api03-{noise(90)}')", "Anthropic API Key"),
        (f"-----BEGIN RSA PRIVATE KEY-----\n{noise(64)}", "Private Key"),
        (f"url = 'postgres://app:{noise(14)}@db.internal/app'", "password in a URL"),
        (f'API_KEY: str = "{noise(32)}"', "password or key"),
        (f"export DB_PASSWORD={noise(24)}", "password or key"),
        (f'{{"Authorization": "Bearer {noise(40)}"}}', "password or key"),
    ],
    ids=lambda value: value[:16],
)
def test_a_likely_secret_is_named_by_file_line_and_kind_alone(line, kind, monkeypatch):
    reason("secret", {}, {"a.py": noise(30)})  # The library's imports need the real module.
    monkeypatch.delattr(socket, "socket")
    old, new = {"a.py": "a\nb\n"}, {"a.py": f"a\nb\n{line}\n"}
    assert reason("secret", old, new) == f"May add a secret at a.py:3 ({kind})."
    assert reason("secret", new, old) == ""


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("package-lock.json", f'"integrity": "sha512-{noise(86)}=="'),
        ("uv.lock", f'hash = "sha256:{noise(64, "0123456789abcdef")}"'),
        ("a.css", f"url(data:image/png;base64,{noise(9)}AKIA{noise(16, string.ascii_uppercase)})"),
        (".env.example", "API_KEY=your-key-goes-here-1"),
        ("README.md", f"GITHUB_TOKEN=ghp_{'x' * 36}"),
        ("a.py", 'password = os.environ["DB_PASSWORD_2"]'),
        ("a.py", f'cache_key = "{noise(32)}"'),
        ("a.py", 'if text.startswith("-----BEGIN PRIVATE KEY-----"):'),
        ("ci.yml", "token: ${{ secrets.TOKEN_2 }}"),
        ("compose.yml", "url: postgres://app:postgres@db/app"),
        ("test_a.py", 'login(password="hunter42!")'),
    ],
)
def test_hashes_and_placeholders_are_no_secrets(path, line):
    assert reason("secret", {}, {path: line}) == ""


def test_a_known_secret_fires_whatever_it_looks_like():
    known = Secrets(["an-example-passphrase"])
    found = reason("secret", {}, {"tests/a.txt": "an-example-passphrase"}, secrets=known)
    assert found == "May add a secret at tests/a.txt:1 (a secret of this server)."


def test_the_pre_commit_configuration_counts_as_ci():
    triggers = find_triggers([FileChange(".pre-commit-config.yaml", "modified", 1, 1)])
    assert "ci_change" in [trigger["type"] for trigger in triggers]


def test_test_files_are_told_from_the_rest():
    tests = [*LANGUAGES.keys() - {"src/a.rs"}, "conftest.py", "tests/data/a.json", "pkg/testdata/a"]
    tests += ["src/__tests__/a.js", "a.snap", "src/test/kotlin/A.kt", "App.Tests/Helper.cs"]
    others = ["latest.py", "contests/a.py", "Contest.java", "src/a.rs", "specs/design.md"]
    assert [path for path in tests + others if is_test_file(path)] == tests
