"""Running the client commands: in this process, as a laptop's process, and in a terminal."""

import io
import os
import pty
import select
import subprocess
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock
from wsgiref.simple_server import WSGIRequestHandler, make_server

from daedalus_site.client import run_client
from tests.support.waiting import wait_until

_DAEDALUS = Path(sys.executable).with_name("daedalus")


def run_here(environment, name, *arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="") for _ in range(2))
    with mock.patch.dict(os.environ, environment), redirect_stdout(out), redirect_stderr(err):
        code = run_client(name, list(map(str, arguments)), lambda: None)
    printed = (stream.buffer.getvalue().decode() for stream in (out, err))
    return subprocess.CompletedProcess(arguments, code, *printed)


def on_the_server(*arguments):
    with mock.patch("agents.management.in_process.migrate"):  # The tests' database is migrated.
        return run_here({"DAEDALUS_SERVER": "", "DAEDALUS_TOKEN": ""}, *arguments)


class _Quiet(WSGIRequestHandler):
    def log_message(self, *arguments):
        pass


class WebServer:
    """A WSGI application on loopback, which can be stopped and started again on its port."""

    def __init__(self, application, tls=None):
        self.application, self.port, self._tls = application, 0, tls
        self.paused = threading.Lock()  # While it is held, no request is answered.

    def start(self):
        def current(*call):
            with self.paused:
                return self.application(*call)

        self._server = make_server("127.0.0.1", self.port, current, handler_class=_Quiet)
        self.port = self._server.server_port
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def stop(self, *error):
        self._server.shutdown()
        self._server.server_close()

    __enter__, __exit__ = start, stop


class Terminal:
    """`daedalus` in a pseudo-terminal, with a home of its own."""

    def __init__(self, home, environment, *arguments):
        self._master, slave = pty.openpty()
        self.process = subprocess.Popen(
            [_DAEDALUS, *map(str, arguments)],
            env={"HOME": str(home), "TERM": "xterm", "LANG": "C.UTF-8", **environment},
            cwd=home,
            **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
            start_new_session=True,
        )
        self._slave, self._printed, self._read = slave, b"", 0

    @property
    def screen(self):
        while select.select([self._master], [], [], 0)[0]:
            self._printed += os.read(self._master, 1 << 16)
        return self._printed.decode(errors="replace").replace("\r\n", "\n")

    def sees(self, text):
        """Wait for the text, and return all from what was last seen up to it."""
        try:
            wait_until(lambda: text in self.screen[self._read :], repr(text), seconds=60)
        finally:
            print(self.screen[self._read :])
        start, self._read = self._read, self.screen.index(text, self._read) + len(text)
        return self.screen[start : self._read]

    def types(self, line):
        os.write(self._master, f"{line}\n".encode())

    def exit_code(self):
        wait_until(lambda: (self.screen, self.process.poll())[1] is not None, "the command's end")
        return self.process.returncode

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)
