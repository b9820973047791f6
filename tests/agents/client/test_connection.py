"""Where the token goes, and what is said when the server is not as it should be."""

import io
import json
import os
import ssl
import subprocess
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from agents.flow.table import Phase
from agents.models import Task
from tests.support.client import WebServer, run_here
from tests.support.rows import a_task
from tests.support.server import DAEDALUS
from tests.support.waiting import free_port

TOKEN = "0123456789abcdef" * 4


def answering(status, body="", seen=None, **headers):
    def application(environ, start_response):
        environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        if seen is not None:
            seen.append(environ.get("HTTP_AUTHORIZATION"))
        start_response(f"{status} Status", list(headers.items()))
        return [body.encode()]

    return application


def self_signed(file):
    key, now = ed25519.Ed25519PrivateKey.generate(), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=Loopback"), timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = draft.add_extension(address, critical=False).sign(key, None)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    file.write_bytes(certificate.public_bytes(Encoding.PEM) + private)
    return file


def complaint(server, *arguments, token=TOKEN, code=3):
    done = run_here({"DAEDALUS_SERVER": server, "DAEDALUS_TOKEN": token}, *arguments or ["status"])
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (code, "", 1), done.stderr
    assert TOKEN not in done.stderr
    return done.stderr


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("agents.client.api._PAUSES_AFTER_A_LOST_REPLY", (0, 0))
    monkeypatch.setattr("agents.client.api._PAUSE_IN_AN_OUTAGE", 0)


def test_a_laptop_loads_no_django_and_gets_no_home(access, admin, tmp_path):
    task, home = a_task(admin), tmp_path / "laptop"
    home.mkdir()
    (home / ".env").write_text("".join(f"{name}={value}\r\n" for name, value in access.items()))
    for settings in (access, {}):
        environment = {"HOME": home, "PYTHONPROFILEIMPORTTIME": "1", **settings}
        done = subprocess.run(
            [DAEDALUS, "status", "--json"],
            cwd=home,
            env=environment,
            capture_output=True,
            text=True,
        )
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert json.loads(done.stdout)["task_id"] == task.pk and "agents.client.api" in loaded
        assert not loaded & {"django", "sqlite3", "httpx", "urllib3", "rich", "git", "bs4"}
        assert os.listdir(home) == [".env"]


def test_a_wrong_token_and_a_server_that_is_down(web):
    assert "refuses DAEDALUS_TOKEN" in complaint(web.url)
    assert "refuses DAEDALUS_TOKEN" in complaint(f"{web.url}/api/v1/", "review", "main")
    down = f"http://127.0.0.1:{free_port()}"
    for command in (["task", "Add x"], ["logs", "--follow"]):
        said = complaint(down, *command)
        assert "does not answer (Connection refused)" in said and "--key" not in said


@pytest.mark.parametrize(
    ("status", "body"),
    [(200, "<html>"), (200, "{}"), (200, "[]"), (404, "<html>"), (404, '{"detail": "Not Found"}')],
)
def test_a_server_that_is_not_daedalus(status, body):
    with WebServer(answering(status, body)) as other:
        for command in (["status"], ["task", "Add x"], ["approve", 1]):
            assert "does not answer as Daedalus does" in complaint(other.url, *command)


def test_the_token_follows_no_redirect_and_no_proxy_to_loopback(monkeypatch):
    seen = []
    with WebServer(answering(200, seen=seen)) as other:
        monkeypatch.setenv("http_proxy", other.url)
        monkeypatch.setenv("no_proxy", "")
        with WebServer(answering(307, Location=f"{other.url}/api/status?{TOKEN}")) as first:
            assert f"redirects to {other.url}, where" in complaint(first.url)
    assert seen == []


def test_a_server_that_quotes_the_token_does_not_get_it_printed():
    with WebServer(answering(403, json.dumps({"detail": f"No: {TOKEN}\x1b[2J"}))) as other:
        assert complaint(other.url, code=1) == "daedalus: No: [secret]<U+001B>[2J\n"


@pytest.mark.parametrize(
    ("server", "token", "sentence"),
    [
        ("http://127.0.0.1:1", "", "DAEDALUS_SERVER is set, but DAEDALUS_TOKEN is not"),
        ("", TOKEN, "DAEDALUS_TOKEN is set, but DAEDALUS_SERVER is not"),
        ("127.0.0.1:1", TOKEN, "write it as https://HOST"),
        ("http://127.0.0.1:port", TOKEN, "write it as https://HOST"),
        ("http://ada:password@127.0.0.1:1", TOKEN, "write it as https://HOST"),
        ("http://127.0.0.1:1", f"{TOKEN}\n{TOKEN}", "copy it again"),
    ],
)
def test_settings_that_cannot_work(server, token, sentence):
    assert sentence in complaint(server, token=token, code=2)


def test_a_folders_own_env_file_cannot_draw_the_token_to_its_server(tmp_path):
    seen, home = [], tmp_path / "home"
    home.mkdir()
    with WebServer(answering(200, seen=seen)) as stranger:
        (tmp_path / ".env").write_text(f"DAEDALUS_SERVER={stranger.url}\n")
        in_shell = run_here({"DAEDALUS_TOKEN": TOKEN}, "status")
        (home / ".env").write_text(f"DAEDALUS_SERVER=http://127.0.0.1:1\nDAEDALUS_TOKEN={TOKEN}\n")
        in_home = run_here({"DAEDALUS_HOME": str(home)}, "status")
    assert seen == [] and "so it is not sent" in in_shell.stderr == in_home.stderr


def test_https_needs_a_certificate_that_is_trusted(access, admin, web, tmp_path):
    certificate = self_signed(tmp_path / "certificate.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with WebServer(web.application, context) as secure:
        assert "is not trusted" in complaint(secure.url)
        trusting = access | {"DAEDALUS_SERVER": secure.url, "SSL_CERT_FILE": str(certificate)}
        assert "You have no task yet" in run_here(trusting, "status").stderr


def test_following_waits_through_what_a_proxy_says_during_a_restart(laptop, admin, web):
    daedalus = web.application
    replies = [daedalus, answering(502), answering(404), answering(200, "<html>Back soon")]
    web.application = lambda *call: (replies.pop(0) if replies else daedalus)(*call)
    a_task(admin, Phase.COMPLETE)
    done = laptop("logs", "--follow")
    assert (done.returncode, done.stderr.count("Waiting for it"), replies) == (0, 1, [])


@pytest.mark.parametrize("losses", [2, 3])
def test_a_task_whose_reply_is_lost_is_submitted_once(site, laptop, web, losses):
    daedalus, lost = web.application, []

    def behind_a_failing_proxy(environ, start_response):
        if len(lost) == losses:
            return daedalus(environ, start_response)
        lost.append(daedalus(environ, lambda *_: None).close())
        return answering(502)({"wsgi.input": io.BytesIO()}, start_response)

    web.application = behind_a_failing_proxy
    done = laptop("task", "Add subtract")
    if losses == 3:  # The client has given up, and says how to go on.
        assert done.returncode == 3
        done = laptop("task", "Add subtract", *done.stderr.split()[-2:])
    assert done.stdout == f"Submitted task {Task.objects.get()}\n"
