"""Workspaces, exports and trees against real git's own checkout and add."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.workspace.trees import Unconvertible
from tests.agents.adapters.workspace.test_trees import Bench, contents
from tests.support.repositories import commit_files, git, make_repository

pytestmark = pytest.mark.slow

FOLDERS = ["", "sub/", "sub/deep/", 'o[d]d "*\\/']
PATHS = [folder + name for folder in FOLDERS for name in ("a.bat", "b c.txt")]
patterns = st.sampled_from(
    ["*", "*.bat", "/a.bat", "deep/*", "**/*.txt", "sub/**", '"b c.txt"', "sub/", "b?c.[st]xt"]
)
states = st.sampled_from(
    [
        *("text", "-text", "!text", "text=auto", "eol=crlf", "eol=lf", "crlf", "ident", "binary"),
        *("dos", "-ident", "working-tree-encoding=ISO-8859-1", "!working-tree-encoding"),
    ]
)
lines = st.one_of(
    st.builds(lambda p, s: " ".join([p, *s]), patterns, st.lists(states, min_size=1, max_size=3)),
    st.sampled_from(["[attr]dos text eol=crlf", "[attr]text ident", "# * ident", "!*.bat ident"]),
)
rules = st.dictionaries(
    st.sampled_from([f"{folder}.gitattributes" for folder in FOLDERS]),
    st.lists(lines, min_size=1, max_size=4).map("\n".join),
    min_size=1,
)
pieces = st.sampled_from([b"a\n", b"b\r\n", b"$Id$", b"$Id: 1 $", b"\xc3\xa9", b"\r", b"\0"])
texts = st.lists(pieces, min_size=1, max_size=4).map(b"".join)


def put(root, files):
    for name, content in files.items():
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


def without_rules(files):
    return {path: content for path, content in files.items() if path.name != ".gitattributes"}


def blobs(listing):
    return [row for row in listing.split("\0") if ".gitattributes" not in row]


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    committed=rules,
    waiting=rules | st.just({}),
    edits=st.dictionaries(st.sampled_from([*PATHS, "new.bat", "sub/new.txt"]), texts, min_size=3),
)
def test_files_and_blobs_are_those_of_git_by_the_committed_attributes(committed, waiting, edits):
    with tempfile.TemporaryDirectory() as folder:
        source = make_repository(Path(folder, "source"), {"seed": ""})
        for name in FOLDERS:
            (source / name).mkdir(exist_ok=True)
        put(source, dict.fromkeys(PATHS, "$Id$ old\nline\n") | committed)
        git(source, "add", "--all")
        git(source, "commit", "--message", "Add rules")
        git(folder, "clone", "source", "real")
        real, bench = Path(folder, "real"), Bench(source)
        assert contents(bench.files) == contents(real)

        put(real, edits)
        put(bench.files, edits | waiting)
        git(real, "add", "--all")
        tree = bench.workspace.write_tree(strict=True)
        listing = bench.clone.run("ls-tree", "-rz", tree).decode()
        assert blobs(listing) == blobs(git(real, "ls-tree", "-rz", git(real, "write-tree")))

        git(real, "checkout-index", "--all", f"--prefix={folder}/again/")
        with bench.workspace.export(tree) as export:
            assert without_rules(contents(export)) == without_rules(contents(Path(folder, "again")))


@pytest.mark.parametrize(
    ("encoding", "codec"),
    [("UTF-16LE-BOM", "utf-16"), ("UTF-16BE", "utf-16-be"), ("SHIFT-JIS", "shift_jis")],
)
def test_a_file_has_its_encoding_and_its_blob_is_utf_8(repository, encoding, codec):
    attributes = f"*.rc text eol=crlf working-tree-encoding={encoding}\n"
    commit_files(repository, {".gitattributes": attributes, "a.rc": "下限\r\n".encode(codec)})
    bench = Bench(repository)
    assert (bench.files / "a.rc").read_bytes() == "下限\r\n".encode(codec)
    assert git(bench.files, "status", "--short") == ""

    put(bench.files, {"a.rc": "上限\r\n".encode(codec)})
    assert "-下限\n+上限\n" in bench.diff().text


def test_a_file_that_git_cannot_convert_is_named(repository):
    commit_files(repository, {".gitattributes": "*.rc working-tree-encoding=UTF-16\n*.bat text\n"})
    bench = Bench(repository)
    put(bench.files, {"good.rc": "a\n".encode("utf-16"), "bad.rc": "abc\n", "a.bat": "a\r\n"})

    assert bench.changes() == dict.fromkeys(["a.bat", "bad.rc", "good.rc"], "added")
    assert "\r" not in bench.diff().text
    with pytest.raises(Unconvertible, match=r"bad\.rc .*BOM is required"):
        bench.workspace.write_tree(strict=True)


def test_a_blob_from_before_its_attributes_stays_as_it_is_until_its_file_changes(repository):
    commit_files(repository, {"old.bat": "a\r\nb\n", "old.rc": b"\xe9\n"})
    commit_files(repository, {".gitattributes": "*.bat text\n*.rc working-tree-encoding=UTF-16\n"})
    bench = Bench(repository)
    for name in ("old.bat", "old.rc"):
        put(bench.files, {"copy": (bench.files / name).read_bytes()})
        (bench.files / "copy").replace(bench.files / name)
    assert bench.workspace.write_tree(strict=True) == bench.clone.tree_of(bench.base)

    put(bench.files, {"old.bat": "a\r\nc\r\n"})
    assert (
        bench.clone.run("cat-file", "blob", f"{bench.workspace.write_tree()}:old.bat") == b"a\nc\n"
    )


def test_no_filter_runs_though_the_servers_environment_defines_it(repository, monkeypatch):
    commit_files(repository, {".gitattributes": "* text filter=f\n"})
    ran = repository.parent / "ran"
    defined = (f"'filter.f.{way}'='touch {ran}; cat'" for way in ("clean", "smudge"))
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", " ".join(defined))
    bench = Bench(repository)
    put(bench.files, {"calc.py": "changed\n"})

    assert bench.changes() == {"calc.py": "modified"}
    assert not ran.exists()
