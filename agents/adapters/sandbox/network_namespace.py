"""A network that several runs of bubblewrap share."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence

import psutil

from agents.adapters.sandbox.availability import (
    SandboxFault,
    did_not_start,
    isolation,
    shell_mounts,
)


@contextlib.contextmanager
def shared_namespace(bwrap: str) -> Iterator[Sequence[str]]:
    """Gives the words to put before bwrap so that it starts in the new network.

    The namespaces are held by this process's descriptors, so there is no keeper that could
    crash or be left behind. A command's own user namespace lies inside the one that owns the
    network, and so has no rights over it.
    """
    nsenter = shutil.which("nsenter")
    if nsenter is None:
        raise SandboxFault(
            "Services and background commands need nsenter: run `sudo apt install util-linux`."
        )
    with contextlib.ExitStack() as held:
        options = []
        # With no /dev, bubblewrap makes only one user namespace, which then owns the network.
        with subprocess.Popen(
            [bwrap, *isolation(), "--as-pid-1", *shell_mounts(), "/bin/sh", "-c", "echo; read _"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={},
        ) as maker:
            assert maker.stdout
            if not maker.stdout.readline():
                raise did_not_start(maker.communicate()[1].decode(errors="replace"))
            (shell,) = psutil.Process(maker.pid).children()
            for kind in ("user", "net"):
                descriptor = os.open(f"/proc/{shell.pid}/ns/{kind}", os.O_RDONLY)
                held.callback(os.close, descriptor)
                options.append(f"--{kind}=/proc/{os.getpid()}/fd/{descriptor}")
        yield [nsenter, "--preserve-credentials", *options, "--"]
