"""A package index for pip, uv and npm on loopback, which refuses requests without its login."""

import contextlib
import hashlib
import io
import json
import ssl
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from agents.adapters.gateway.certificates import issue

SECRET = "planted0123456789abcdef"
WHEEL = "inhouse-1.0-py3-none-any.whl"


def wheel():
    files = {
        "inhouse.py": "print('from the index')",
        "inhouse-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: inhouse\nVersion: 1.0\n",
        "inhouse-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "inhouse-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarball(name):
    files = {"package.json": json.dumps({"name": name, "version": "1.0.0"}), "index.js": ""}
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for file, text in files.items():
            entry = tarfile.TarInfo(f"package/{file}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        index, login = self.server, self.headers.get("Authorization")
        index.requests.append((self.path, login))
        path = unquote(self.path).removeprefix(index.root)
        if path.startswith("/redirect?"):
            return self.answer(302, "", Location=path.partition("?")[2])
        if not self.path.startswith(index.root) or login != index.login:
            return self.answer(401, "who are you?")
        if path == "/simple/inhouse/":
            link = f"{index.url}/files/{WHEEL}#sha256={hashlib.sha256(index.wheel).hexdigest()}"
            return self.answer(200, f'<!DOCTYPE html><a href="{link}">{WHEEL}</a>')
        if path == f"/files/{WHEEL}":
            return self.answer(200, index.wheel, "application/octet-stream")
        name, _, file = path.removeprefix("/npm/").partition("/-/")
        if name not in index.tarballs:
            return self.answer(404, f"nothing at {self.path} for {login}")
        if file:
            return self.answer(200, index.tarballs[name], "application/octet-stream")
        dist = {
            "tarball": f"{index.url}/npm/{name}/-/inhouse-1.0.0.tgz",
            "shasum": hashlib.sha1(index.tarballs[name]).hexdigest(),
        }
        versions = {"1.0.0": {"name": name, "version": "1.0.0", "dist": dist}}
        page = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        return self.answer(200, json.dumps(page), "application/json")

    do_HEAD = do_PUT = do_GET

    def answer(self, status, body, kind="text/html", **headers):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def package_index(login=None, root="", certificate=None):
    """`login` is the Authorization that it wants. With TLS if given a file for its authority."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as index:
        if certificate:
            issued = issue(["127.0.0.1"])
            certificate.write_text(ssl.DER_cert_to_PEM_cert(issued.authority))
            index.socket = issued.context.wrap_socket(index.socket, server_side=True)
        index.host = f"127.0.0.1:{index.server_port}"
        index.url = f"{'https' if certificate else 'http'}://{index.host}{root}"
        index.login, index.root, index.requests = login, root, []
        index.wheel = wheel()
        index.tarballs = {name: tarball(name) for name in ("inhouse", "@shop/inhouse")}
        threading.Thread(target=index.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield index
        finally:
            index.shutdown()
