"""Once its worker is dead, nothing else would end a git that waits for a silent server."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

# Its input ends without a line only if we die. PR_SET_PDEATHSIG would need a preexec_fn, which is
# not safe among threads.
_WATCH = 'read -r line || kill -s TERM -- "-$1"'

# Before a command, it holds that back until a first line of input says that it is being watched.
AFTER_ONE_LINE = ("/bin/sh", "-c", 'read -r line && exec "$@"', "held")


@contextmanager
def ending_with_us(process_group: int) -> Iterator[None]:
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", _WATCH, "lifeline", str(process_group)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={},
        start_new_session=True,
    )
    try:
        yield
    finally:
        watcher.communicate(b"\n")
