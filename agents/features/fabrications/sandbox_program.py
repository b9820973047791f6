"""Calls or tests a fabrication. It is sent to the sandbox's own Python, which may be old.

    python -c THIS call SOURCE ARGUMENTS
    python -c THIS test SOURCE TESTS STAND_IN

With a STAND_IN, `run` does nothing but return that JSON value.
"""

import sys

if __name__ == "__main__" and sys.path[0] == "":
    # The repository's modules must not hide Python's own, nor installed copies hide them.
    del sys.path[0]
    installed = [path.endswith("-packages") for path in sys.path]
    sys.path.insert([*installed, True].index(True), "")

import dis
import functools
import inspect
import json
import os
import runpy
import tempfile
import traceback
import types

FAILED = 81
WRONG_ARGUMENTS = 82
NOT_IMPORTED = 83
NEVER_CALLED = 84
FAILED_BEFORE_A_CALL = 85
OBJECTED = 86
RETURNED = "[run returned]\n"  # Parts what it printed from its result.


def load(source: str, folder: str) -> types.ModuleType:
    tool = sys.modules["tool"] = types.ModuleType("tool")
    tool.__file__ = save(source, folder, "tool.py")
    # From the text that was reviewed. An import would obey a comment that names another encoding.
    exec(compile(source, tool.__file__, "exec"), vars(tool))
    return tool


def save(code: str, folder: str, name: str) -> str:
    with open(os.path.join(folder, name), "w", encoding="utf-8") as file:
        file.write(code)
    return file.name


def as_text(result: object) -> str:
    if not isinstance(result, str):
        raise TypeError(f"run must return a str, not {type(result).__name__}")
    return result


def call(tool: types.ModuleType, written: str) -> int:
    arguments = json.loads(written)
    try:
        inspect.signature(tool.run).bind(**arguments)
    except TypeError as error:
        print(error)
        return WRONG_ARGUMENTS
    try:
        result = as_text(tool.run(**arguments))
    except ValueError as error:
        if not is_objection(error, tool):
            raise
        print(error)
        return OBJECTED
    sys.stdout.flush()
    sys.stdout.buffer.write((RETURNED + result).encode("utf-8", "backslashreplace"))
    return 0


def is_objection(error: ValueError, tool: types.ModuleType) -> bool:
    """Whether the tool's own `raise` made this ValueError, unlike that of `int("x")`."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if not last or type(error) is not ValueError:
        return False
    code = last.tb_frame.f_code
    is_raise = code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    return is_raise and code.co_filename == tool.__file__


def test(tool: types.ModuleType, script: str, stand_in: str) -> int:
    """Run the tool's tests. They cannot tell from names or files whether `run` is a stand-in.

    So only what a call does can make them pass in one case and fail in the other.
    """
    real, called = tool.run, False

    @functools.wraps(real)
    def run(*values: object, **arguments: object) -> object:
        nonlocal called
        called = True
        return json.loads(stand_in) if stand_in else as_text(real(*values, **arguments))

    vars(tool)["run"] = run
    sys.argv[:] = [script]
    failed = False
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as end:
        failed = end.code not in (None, 0)
        if isinstance(end.code, str):
            print(end.code)
    except BaseException:
        failed = True
        show_error(os.path.dirname(script))
    if not called:
        return FAILED_BEFORE_A_CALL if failed else NEVER_CALLED
    return FAILED if failed else 0


def show_error(folder: str) -> None:
    """Print the error without this program's frames, and with the same paths in every run."""
    error = traceback.TracebackException(*sys.exc_info())
    error.stack[:] = [
        frame for frame in error.stack if frame.filename != "<string>" and "runpy" not in frame[0]
    ]
    print("".join(error.format()).replace(folder + os.sep, ""), end="")


def main(mode: str, source: str, given: str, stand_in: str = "") -> int:
    folder = tempfile.mkdtemp()
    sys.path.insert(0, folder)
    ending = NOT_IMPORTED
    try:
        tool = load(source, folder)
        ending = FAILED
        if mode == "call":
            return call(tool, given)
        return test(tool, save(given, folder, "tool_tests.py"), stand_in)
    except BaseException:
        show_error(folder)
        return ending


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
