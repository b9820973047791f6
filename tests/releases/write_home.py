"""Writes what this release stores, for every later one to open.

`python -m tests.releases.write_home` fills a folder, named after the version, with three files:

- `installation.tar.xz`: a home whose task waits for approval at the first of two items, that
  task's repository, and a folder of which `ddl` has two checkpoints;
- `backup.tar.gz`: that home, as `daedalus backup` wrote it;
- `facts.json`: what the release itself answered about them.

Every key, password and token in them is made up.
"""

import argparse
import getpass
import json
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.releases.archives import RELEASES, extract
from tests.support.model_server import ModelServer
from tests.support.repositories import make_repository
from tests.support.server import PASSWORD, Api, Server
from tests.support.team import two_items

_CHECKOUT = RELEASES.parents[1]
_PLACE = Path("/tmp/daedalus-release")  # It is stored, so it says nothing of this machine.
_MOST_BYTES = 300_000
_TOKEN, _PROVIDER_KEY = "made-up-token-of-a-stored-home", "made-up-provider-key"
_COMPRESSED = re.compile(r"/objects/([0-9a-f]{2}|pack)/")
_NOTES = ["first\n", "second\n"]

_SET_CREDENTIALS = f"""
from agents.models import Installation
from agents.accounts.models import ApiToken, digest_of

ApiToken.objects.update(digest=digest_of({_TOKEN!r}), ending={_TOKEN[-4:]!r})
installation = Installation.load()
installation.providers = {{"ANTHROPIC_API_KEY": {_PROVIDER_KEY!r}}}
installation.save()
"""


def main():
    parser = argparse.ArgumentParser(description="Store a home of this release for later tests.")
    parser.add_argument("--overwrite", action="store_true", help="only before it is released")
    overwrite = parser.parse_args().overwrite
    folder = RELEASES / version("daedalus")
    if folder.exists() and not overwrite:
        sys.exit(f"{folder} exists: raise the version or, if it is unreleased, pass --overwrite.")
    if _PLACE.exists():
        sys.exit(f"{_PLACE} is in the way: remove it.")
    _PLACE.mkdir()
    try:
        written = _PLACE / "written"
        written.mkdir()
        _write(written)
        _check(written)
        shutil.copytree(written, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    finally:
        shutil.rmtree(_PLACE)
    print(f"Wrote {folder}.")


def _write(written):
    repository = make_repository(_PLACE / "calc")
    with ModelServer(two_items()) as model:
        server = Server(_PLACE, model.environment() | {"TARGET_REPO_PATH": repository})
        try:
            facts = _bring_a_task_to_the_gate(server)
        finally:
            server.kill()
    server.query("UPDATE agents_step SET owner = ''")  # It names this host.
    server.query("VACUUM")
    server.command("backup", written / "backup.tar.gz")
    facts["ddl"] = _take_checkpoints(server)
    (written / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")
    with tarfile.open(written / "installation.tar.xz", "w:xz") as archive:
        for name in ("home", "calc", "notes"):
            archive.add(_PLACE / name, name, filter=_anonymous)


def _bring_a_task_to_the_gate(server):
    server.home.mkdir(0o700)
    (server.home / "secret_key").write_text("made-up-secret-key-" * 3)
    (server.home / ".env").write_text("RETENTION_DAYS=36500\n")
    server.add_user()
    server.manage("shell", "--command", _SET_CREDENTIALS)
    server.start(workers=1)
    api = Api(server.url, _TOKEN)
    task = api.submit()
    status = api.settle(task)
    assert status["pending_approval"] and len(status["todo_items"]) == 2, status
    facts = {
        "password": PASSWORD,
        "token": _TOKEN,
        "provider_key": _PROVIDER_KEY,
        "status": status,
        "logs": api.logs(task),
        "checkpoints": api.get(f"/api/v1/tasks/{task}/checkpoints/")["results"],
    }
    server.stop()
    return facts


def _take_checkpoints(server):
    notes = _PLACE / "notes"
    notes.mkdir()
    server.ddl(notes, "init", "--here")
    texts = {}
    for text in _NOTES:
        (notes / "notes.txt").write_text(text)
        texts[server.ddl(notes, "save", "-m", text.strip())] = text
    return {"root": str(notes), "texts": texts}


def _anonymous(member):
    """Without the log, which names this host, and the pipes of running processes."""
    if re.match(r"home/(run$|\.?_*daedalus\.(log|lock))", member.name):
        return None
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def _check(written):
    if (size := sum(file.stat().st_size for file in written.iterdir())) > _MOST_BYTES:
        sys.exit(f"The files take {size} bytes, and may take {_MOST_BYTES}.")
    user = getpass.getuser()
    own = [_CHECKOUT, Path.home(), Path(sys.prefix), socket.gethostname()]
    own.append(f"{user}@" if user == "root" else user)  # "root" is a common word.
    # In a SQLite row nothing parts two columns, so only a short name needs its bounds.
    names = [re.escape(str(each)) for each in own]
    choices = (name if len(name) > 6 else rf"(?<![A-Za-z\d]){name}(?![A-Za-z])" for name in names)
    pattern = re.compile("|".join(choices).encode())
    leaks = [
        f"{name} tells of this machine: {content[max(found.start() - 80, 0) : found.end() + 80]}"
        for name, content in _unpacked(written)
        for found in pattern.finditer(content)
    ]
    if leaks:
        sys.exit("\n".join(leaks))


def _unpacked(written):
    """Every name and every byte, those of compressed git objects too."""
    yield "facts.json", (written / "facts.json").read_bytes()
    for file in written.glob("*.tar.*"):
        with tarfile.open(file) as archive, tempfile.TemporaryDirectory() as folder:
            for member in archive:
                yield member.name, f"{member.name} {member.linkname} {member.uname}".encode()
                if member.isfile() and not _COMPRESSED.search(member.name):
                    yield member.name, archive.extractfile(member).read()
            for objects in extract(file, Path(folder)).rglob("objects"):
                git = ["git", "--git-dir", objects.parent, "cat-file"]
                command = [*git, "--batch", "--batch-all-objects"]
                yield objects, subprocess.run(command, check=True, capture_output=True).stdout


if __name__ == "__main__":
    main()
