"""Git's own HTTP server behind a token, as a forge has it."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.support.lfs_service import LfsService
from tests.support.repositories import git


def is_git_request(handler):
    path = handler.path.partition("?")[0]
    return path.endswith(("/info/refs", "/git-upload-pack", "/git-receive-pack"))


def password_of(handler):
    kind, _, encoded = handler.headers.get("Authorization", "").partition(" ")
    return base64.b64decode(encoded).decode().partition(":")[2] if kind == "Basic" else None


def serve_git(handler, root, token, *, public=False):
    """Answer for a bare repository under `root`. If `public`, only a push needs the token."""
    body = _read_body(handler)
    path, _, query = handler.path.partition("?")
    if password_of(handler) != token and (not public or "git-receive-pack" in handler.path):
        _reply(handler, 401, {"WWW-Authenticate": 'Basic realm="git"'})
        return
    environment = {
        "PATH": os.environ["PATH"],
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_PROJECT_ROOT": str(root),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": handler.headers.get("Git-Protocol", ""),
        "REMOTE_USER": "holder-of-the-token",
        "REQUEST_METHOD": handler.command,
        "PATH_INFO": unquote(path),
        "QUERY_STRING": query,
        "CONTENT_TYPE": handler.headers.get("Content-Type", ""),
        "CONTENT_LENGTH": str(len(body)),
        "HTTP_CONTENT_ENCODING": handler.headers.get("Content-Encoding", ""),
    }
    done = subprocess.run(["git", "http-backend"], input=body, env=environment, capture_output=True)
    head, _, content = done.stdout.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    _reply(handler, int(headers.pop("Status", "200")[:3]), headers, content)


def publish(repository, root, path):
    """A bare copy of the repository, served as `path`.git."""
    bare = root / f"{path}.git"
    git(repository, "clone", "--quiet", "--bare", ".", bare)
    git(bare, "remote", "remove", "origin")
    return bare


class GitServer(ThreadingHTTPServer):
    """`passwords` has what each request sent. Set `moved_to` to redirect those with the token."""

    def __init__(self, root, token):
        super().__init__(("127.0.0.1", 0), _Git)
        self.root, self.token = root, token
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.public = False
        self.moved_to = ""
        self.passwords = []
        self.lfs = LfsService(self.url)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Git(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.passwords.append(password_of(self))
        if server.moved_to and password_of(self) == server.token:
            _reply(self, 301, {"Location": server.moved_to + self.path})
        elif "/info/lfs/" in self.path:
            body = _read_body(self)
            _reply(self, *server.lfs.answer(self, body, password_of(self) == server.token))
        else:
            serve_git(self, server.root, server.token, public=server.public)

    def do_POST(self):
        self.do_GET()

    def do_PUT(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


def _read_body(handler):
    if handler.headers.get("Transfer-Encoding") != "chunked":
        return handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
    chunks = []
    while size := int(handler.rfile.readline(), 16):
        chunks.append(handler.rfile.read(size))
        handler.rfile.readline()
    handler.rfile.readline()
    return b"".join(chunks)


def _reply(handler, status, headers, content=b""):
    handler.send_response(status)
    for name, value in {**headers, "Content-Length": str(len(content))}.items():
        handler.send_header(name, value)
    handler.end_headers()
    handler.wfile.write(content)
