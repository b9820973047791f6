"""Plain processes and an address beyond loopback never meet by accident."""

import pytest

from agents.actions.installation import allow_local_sandbox
from agents.faults import Fault
from agents.management.address import Address
from agents.queries.configuration import choose_sandbox
from agents.refusals import Refusal
from tests.support.waiting import free_port


@pytest.fixture(autouse=True)
def no_sandbox_works(db, settings, tmp_path, monkeypatch):
    settings.DAEDALUS_HOME, settings.SANDBOX = tmp_path, "auto"
    monkeypatch.setenv("PATH", str(tmp_path))


def listen(host):
    return Address(host, free_port()).claimed()


def test_local_listens_only_on_loopback_unless_allowed(settings):
    settings.SANDBOX = "local"
    for host in ("127.0.0.1", "127.0.0.2", "localhost"):
        with listen(host):
            assert choose_sandbox().backend == "local"
    with pytest.raises(Fault, match="ALLOW_UNSANDBOXED_REMOTE"), listen("0.0.0.0"):
        pass
    settings.ALLOW_UNSANDBOXED_REMOTE = True
    with listen("0.0.0.0"):
        assert choose_sandbox().backend == "local"


def test_consent_is_refused_while_the_server_listens_beyond_loopback(admin_user):
    with listen("0.0.0.0"):
        with pytest.raises(Refusal, match="beyond loopback"):
            allow_local_sandbox(admin_user, allowed=True)
        allow_local_sandbox(admin_user, allowed=False)
    allow_local_sandbox(admin_user, allowed=True)
    with pytest.raises(Fault, match="no sandbox"), listen("0.0.0.0"):
        pass


def test_a_task_does_not_fall_back_while_the_server_listens_beyond_loopback(settings):
    with listen("0.0.0.0"):
        settings.SANDBOX = "local"  # As in a worker that was started apart.
        with pytest.raises(Fault, match="beyond loopback"):
            choose_sandbox()
    assert choose_sandbox().backend == "local"


def test_a_proxy_in_front_of_loopback_counts_as_listening_beyond_it(settings):
    settings.SANDBOX, settings.DAEDALUS_URL = "local", "https://daedalus.example"

    with pytest.raises(Fault, match=r"signs in at daedalus\.example"), listen("127.0.0.1"):
        pass
