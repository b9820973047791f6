"""Writes what this release stores, for every later one to open.

`python -m tests.releases.write_home` fills a folder, named after the version, with three files:

- `installation.tar.xz`: a home, its repository, and a folder of which `ddl` has checkpoints. One
  task waits with a stack of two changes, attachments and hunk marks, a quick one is complete, and
  a review has findings. The first checkpoint holds a pack and a file in chunks;
- `backup.tar.gz`: that home, as `daedalus backup` wrote it;
- `facts.json`: what the release itself answered about them.

Every key, password and token in them is made up.
"""

import argparse
import getpass
import hashlib
import json
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from checkpoints.store.objects import LEAST_PACKED
from checkpoints.store.shadow import FORMAT as STORE_FORMAT
from tests.releases.archives import RELEASES, digest_of_folder, extract
from tests.support.branches import ADDS, WRONG, commit_on, verdict
from tests.support.images import image_bytes
from tests.support.model_server import ModelServer, in_turn
from tests.support.repositories import make_repository
from tests.support.server import PASSWORD, Api, Server
from tests.support.team import SUBTRACT, finish, two_items, write
from tests.support.waiting import wait_until

_CHECKOUT = RELEASES.parents[1]
_PLACE = Path("/tmp/daedalus-release")  # It is stored, so it says nothing of this machine.
_MOST_BYTES = 500_000
_TOKEN = "made-up-token-of-a-stored-home"
_SEALED = {
    "ANTHROPIC_API_KEY": "made-up-provider-key",
    "GITHUB_WEBHOOK_SECRET": "made-up-webhook-secret",
    "MCP_SERVER_1_TOKEN": "made-up-token-of-an-mcp-server",
}
_REVIEWED = "subtraction"
_COMPRESSED = re.compile(r"/objects/([0-9a-f]{2}|pack)/")
_NOTES = ["first\n", "second\n"]
_READ_FROM_THE_REPOSITORY = ("answer", "base", "result")  # Not stored, and the tests move it.

_SET_CREDENTIALS = f"""
from agents.models import Installation
from agents.accounts.models import ApiToken, digest_of
from agents.features.mcp.models import McpServer

ApiToken.objects.update(digest=digest_of({_TOKEN!r}), ending={_TOKEN[-4:]!r})
installation = Installation.load()
installation.providers = {_SEALED!r}
installation.save()
McpServer.objects.create(name="tracker", url="https://tracker.invalid/mcp", safe_tools=["search"])
"""


def main():
    parser = argparse.ArgumentParser(description="Store a home of this release for later tests.")
    parser.add_argument("--overwrite", action="store_true", help="only before it is released")
    overwrite = parser.parse_args().overwrite
    project = tomllib.loads((_CHECKOUT / "pyproject.toml").read_text())["project"]
    folder = RELEASES / project["version"]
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
    # Without its test, whose traceback would name this machine's Python.
    commit_on(repository, {"subtract.py": WRONG["subtract.py"]}, _REVIEWED)
    with ModelServer(two_items()) as model:
        settings = {"TARGET_REPO_PATH": repository, "HUNK_CHECK_SECONDS": 300}
        server = Server(_PLACE, model.environment() | settings)
        try:
            facts = _run_tasks(server, model)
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


def _run_tasks(server, model):
    server.home.mkdir(0o700)
    (server.home / "secret_key").write_text("made-up-secret-key-" * 3)
    (server.home / ".env").write_text("RETENTION_DAYS=36500\n")
    server.add_user()
    server.manage("shell", "--command", _SET_CREDENTIALS)
    server.start(workers=1)
    api = Api(server.url, _TOKEN)
    files = [("attachments", ("sum.png", image_bytes())), ("attachments", ("sum.log", b"5 - 3\n"))]
    sent = api.http.post("/api/task", data={"task": "Add subtract and multiply"}, files=files)
    task = sent.raise_for_status().json()["task_id"]
    assert len(api.settle(task)["stack"]) == 2, api.status(task)

    model.script = _quick_coder()
    quick = api.submit("Add subtract", route="quick")
    assert api.approve_all(quick)[1]["phase"] == "complete", api.status(quick)

    model.script = lambda request: verdict("rework", ADDS)
    review = api.post("/api/task", review=_REVIEWED)["task_id"]
    assert api.settle(review)["review"]["findings"], api.status(review)

    wait_until(lambda: "pending" not in _hunk_verdicts(api), "the hunks' marks")
    assert "unchecked" in _hunk_verdicts(api)
    attachments = f"/api/v1/tasks/{task}/attachments/"
    routes = [attachments, "/api/v1/approvals/", "/api/v1/mcp-servers/"]
    routes += [f"/api/v1/tasks/{each}/" for each in (quick, review)]
    stored_files = [f"{attachments}{each['key']}/" for each in api.get(attachments)["results"]]
    facts = {
        "password": PASSWORD,
        "token": _TOKEN,
        "sealed": _SEALED,
        "replies": {route: _stored_part(api.get(route)) for route in routes},
        "files": {route: _digest(api.http.get(route).content) for route in stored_files},
        "status": _stored_part(api.status(task)),
        "logs": api.logs(task),
        "checkpoints": api.get(f"/api/v1/tasks/{task}/checkpoints/")["results"],
    }
    server.stop()
    return facts


def _stored_part(reply):
    return {name: value for name, value in reply.items() if name not in _READ_FROM_THE_REPOSITORY}


def _quick_coder():
    team = two_items()
    team.overrides["coder"] = in_turn(write("subtract.py", SUBTRACT), finish())
    return team


def _hunk_verdicts(api):
    approvals = api.get("/api/v1/approvals/")["results"]
    return {hunk["verdict"] for approval in approvals for hunk in approval["hunks"]}


def _digest(content):
    return hashlib.sha256(content).hexdigest()


def _take_checkpoints(server):
    notes = _PLACE / "notes"
    notes.mkdir()
    server.ddl(notes, "init", "--here")
    bulk = notes / "bulk"
    bulk.mkdir()
    (bulk / "large").write_bytes(b"0123456" * 8_000_000)
    for number in range(LEAST_PACKED):
        (bulk / str(number)).write_text(str(number))
    texts, digests = {}, {}
    for text in _NOTES:
        (notes / "notes.txt").write_text(text)
        checkpoint = server.ddl(notes, "save", "-m", text.strip())
        texts[checkpoint], digests[checkpoint] = text, digest_of_folder(notes)
        shutil.rmtree(bulk, ignore_errors=True)
    (store,) = server.home.glob("repos/*/*/format")
    assert store.read_text().strip() == str(STORE_FORMAT)
    return {"root": str(notes), "texts": texts, "digests": digests}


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
    pattern = re.compile("|".join(_pattern_of(str(each)) for each in own).encode())
    leaks = [
        f"{name} tells of this machine: {content[max(found.start() - 80, 0) : found.end() + 80]}"
        for name, content in _unpacked(written)
        for found in pattern.finditer(content)
    ]
    if leaks:
        sys.exit("\n".join(leaks))


def _pattern_of(name):
    """In a SQLite row nothing parts two columns, so only a short name needs its bounds.

    It also needs text on one side, or the bytes of a hash would match it now and then.
    """
    if len(name) > 6:
        return re.escape(name)
    word = rf"(?<![A-Za-z\d]){re.escape(name)}(?![A-Za-z])"
    return rf"(?<=[ -~]{{4}}){word}|{word}(?=[ -~]{{4}})"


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
