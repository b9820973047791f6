"""Runs a command, then ends all that it started. Usage: supervise.py PSUTIL_LOCATION COMMAND...

Standard input is a socket to the worker. It closes when the worker wants the command to stop,
and also when the worker is killed, which no code in the worker could answer.
"""

import contextlib
import ctypes
import os
import select
import signal
import sys

PR_SET_CHILD_SUBREAPER = 36


def main() -> int:
    sys.path.append(sys.argv[1])
    if sys.platform == "linux":
        # Daemons that leave their parent and session then become our children, not init's.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)

    os.write(0, b"\n")
    command = os.fork()
    if command == 0:
        become(sys.argv[2:])
    try:
        return wait_for(command, signals)
    finally:
        end_descendants(command)


def become(argv: list[str]) -> None:
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        # Python ignores these two, and a program would inherit that.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def wait_for(command: int, signals: int) -> int:
    while True:
        ready, _, _ = select.select([0, signals], [], [])
        if 0 in ready or signal.SIGTERM in os.read(signals, 4096):
            return 128 + signal.SIGKILL
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code


def end_descendants(command: int) -> None:
    if sys.platform != "linux":
        kill_children()  # Nobody adopts for us here, so look while the parents are alive.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(command, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                select.select([], [], [], 0.005)
                if os.waitpid(-1, os.WNOHANG)[0] == 0:
                    kill_children()


def kill_children() -> None:
    import psutil  # Most commands leave nothing behind, and need not pay for this import.

    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()


if __name__ == "__main__":
    sys.exit(main())
