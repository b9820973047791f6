"""The one small fix that every side makes, to pallets/itsdangerous."""

from pathlib import Path

from benchmarks.peers.runs import Run
from tests.support.repositories import git

COMMIT = "672971d66a2ef9f85151e53283113f33d642dabd"
REPLY_SECONDS = 1.0
REQUEST = (
    "Fix int_to_bytes: a negative number, or one of more than 64 bits, "
    "should raise ValueError and not struct.error."
)

_SOURCE = "src/itsdangerous/encoding.py"
_TESTS = "tests/test_itsdangerous/test_encoding.py"
_EDIT = f"""\
sed -i '/^def int_to_bytes/a\\
    if not 0 <= num < 2**64:\\
        raise ValueError("The number must fit in 64 unsigned bits.")\\
' {_SOURCE}
cat >> {_TESTS} <<'END'


@pytest.mark.parametrize("value", (-1, 2**64))
def test_int_out_of_range(value):
    with pytest.raises(ValueError):
        int_to_bytes(value)
END"""

# The coder's four shell turns. A fifth reply ends its work.
COMMANDS = ("grep -rn int_to_bytes src tests -I", f"cat {_SOURCE} {_TESTS}", _EDIT, "git diff")
# A piece of what the search, the reading and the diff print, and that no command itself holds.
_OUTPUTS = (b"timed.py:12:from .encoding", b"def want_bytes(", b"+def test_int_out_of_range(")
SUMMARY = "`int_to_bytes` raises `ValueError` for a number that does not fit in 64 unsigned bits."
MESSAGE = "fix(encoding): raise ValueError for a number out of range"
ITEM = {
    "description": (
        "Raise ValueError in int_to_bytes\n"
        f"Check the range at the start of int_to_bytes in {_SOURCE}. Add a test to {_TESTS}."
    ),
    "acceptance": "int_to_bytes(-1) and int_to_bytes(2**64) raise ValueError.",
}


def check_out(source: Path, folder: Path) -> Path:
    """A clone whose branch main starts from the commit that the fix was written for."""
    git(folder.parent, "clone", "--quiet", "--no-checkout", source.resolve(), folder)
    git(folder, "checkout", "--quiet", "-B", "main", COMMIT)
    git(folder, "remote", "remove", "origin")
    # These hooks are installed from GitHub, and no program would run them.
    git(folder, "rm", "--quiet", ".pre-commit-config.yaml")
    git(folder, "commit", "--quiet", "--message", "Remove the hooks")
    return folder


def require_made(diff: str, side: str) -> None:
    for line in ("+    if not 0 <= num < 2**64:", "+def test_int_out_of_range(value):"):
        assert line in diff.splitlines(), f"{side} did not make the fix:\n{diff}"


def require_same_turns(run: Run, side: str) -> None:
    """A side whose command failed, or whose output was dropped, would look leaner than it is."""
    last = max((call.prompt for call in run.calls if call.role in ("", "coder")), key=len)
    for output in _OUTPUTS:
        assert output in last, f"{side}'s model never saw {output.decode()!r} in an output."
