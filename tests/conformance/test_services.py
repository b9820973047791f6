"""Real PostgreSQL, Redis and MariaDB beside the commands."""

import os
from dataclasses import replace

import psutil
import pytest

from agents.adapters.sandbox import SandboxFault, open_sandbox
from agents.adapters.sandbox.lasting import LastingSandbox
from agents.adapters.sandbox.services import servers
from agents.adapters.sandbox.services.running import ServiceSetup
from agents.adapters.sandbox.services.templates import Templates
from agents.adapters.servers.declared import Service, ServicePlan
from agents.adapters.servers.known import KNOWN
from agents.faults import Cancelled
from tests.conformance.harness import Sleeper, eventually, worker, write
from tests.support.service_images import with_servers

pytestmark = pytest.mark.slow

REDIS = 'redis-cli -u "$REDIS_URL"'
CLIENTS = {
    "postgres": 'psql "$DATABASE_URL" -qAtc',
    "mariadb": 'mariadb -u "$MYSQL_USER" -p"$MYSQL_PASSWORD" "$MYSQL_DATABASE" -sNe',
}


@pytest.fixture(scope="module")
def profile(backend):
    return with_servers(backend)


@pytest.fixture
def prepared():
    return []


@pytest.fixture
def start(profile, workspace, tmp_path, prepared):
    def start(*services, prepare="", variables=(), **options):
        plan, templates = ServicePlan(services, prepare), Templates(tmp_path / "templates")
        options = {"key": "tree", "is_pristine": True, "on_prepared": prepared.append} | options
        chosen = replace(profile, variables=dict(variables))
        sandbox = open_sandbox(chosen, workspace=workspace, hidden=[])
        return LastingSandbox(sandbox, ServiceSetup(plan, templates, 60, **options))

    return start


def decide(lasting, command):
    with lasting:
        return lasting.run_once(command, timeout=60)


@pytest.mark.parametrize("name", CLIENTS)
def test_each_run_gets_what_prepare_made_and_nothing_later(name, start, profile, prepared):
    if profile.backend == "local" and os.geteuid() == 0:
        pytest.skip("These servers refuse to run as root.")
    prefix, sql = name.upper(), CLIENTS[name]
    login = {"DB": "my-shop", "DATABASE": "my-shop", "USER": "clerk", "PASSWORD": "p@s'\\/"}
    service = Service(name, variables={f"{prefix}_{key}": text for key, text in login.items()})
    prepare = f"{sql} 'CREATE TABLE t (n int); INSERT INTO t VALUES (1)'"
    command = f"{sql} 'INSERT INTO t VALUES (2)' && {sql} 'SELECT count(*) FROM t'"

    outputs = [decide(start(service, prepare=prepare), command).output for _ in range(2)]

    assert outputs == ["2\n", "2\n"]
    assert len(prepared) == 1


def test_other_files_get_their_own_prepare(start, workspace, prepared):
    def rows(key):
        lasting = start(Service("redis"), prepare=f"{REDIS} set n $(cat seed)", key=key)
        return decide(lasting, f"{REDIS} incr n").output

    write(workspace, {"seed": "1"})
    assert [rows("one"), rows("one")] == ["2\n", "2\n"]
    write(workspace, {"seed": "5"})
    assert rows("two") == "6\n"
    assert len(prepared) == 2


@pytest.mark.parametrize(
    ("more", "options"), [("", {"is_pristine": False}), ("; echo > client.py", {})]
)
def test_nothing_is_kept_of_an_agents_files_or_if_prepare_writes(start, prepared, more, options):
    decide(start(Service("redis"), prepare=f"{REDIS} incr n{more}", **options), ":")

    result = decide(start(Service("redis"), prepare=f"{REDIS} incr n{more}"), f"{REDIS} get n")

    assert (result.output, len(prepared)) == ("1\n", 2)


def test_a_turn_keeps_its_data_and_hears_of_a_server_that_ended(start):
    with start(Service("redis")) as lasting:
        lasting.run_once(f"{REDIS} incr n", timeout=60)
        assert lasting.run_once(f"{REDIS} incr n", timeout=60).output == "2\n"

        lasting.run(f"{REDIS} shutdown nosave", timeout=60)

        assert eventually(lambda: lasting.start_services() or "started anew" in lasting.news())
        assert lasting.run(f"{REDIS} incr n", timeout=60).output == "1\n"


def test_two_sandboxes_share_no_server(start):
    with start(Service("redis")) as coder:
        coder.run_once(f"{REDIS} incr n", timeout=60)

        assert decide(start(Service("redis")), f"{REDIS} incr n").output == "1\n"


def test_the_repositorys_own_variable_wins(start):
    lasting = start(Service("redis"), variables={"REDIS_URL": "mine"})

    assert decide(lasting, "echo $REDIS_URL").output == "mine\n"


def test_a_failed_prepare_fails_the_run(start, workspace):
    result = decide(start(prepare="echo bad migration; exit 3"), "touch ran")

    assert result.exit_code == 3
    assert result.output.endswith("]\nbad migration\n")
    assert not (workspace / "ran").exists()


def test_a_service_by_command_is_awaited(start, profile):
    port = 20000 + os.getpid() % 10000
    run, ask = (
        f"sleep 0.3; redis-server --port {port} --bind 127.0.0.1",
        f"redis-cli -p {port} ping",
    )

    assert decide(start(Service("cache", run=run, ready=ask)), ask).output == "PONG\n"


@pytest.mark.parametrize(
    ("rest", "said"), [("exit 2", "ended with exit code 2"), ("sleep 80", "was not ready after")]
)
def test_a_service_that_never_answers_shows_its_log(start, monkeypatch, rest, said):
    monkeypatch.setattr(servers, "READY_SECONDS", 3 if "sleep" in rest else 60)

    result = decide(start(Service("mail", run=f"echo no config; {rest}", ready="false")), ":")

    assert result.exit_code == 1
    assert f"The service mail {said}" in result.output
    assert result.output.endswith("no config")


def test_a_missing_server_is_named_with_its_remedy(start, profile, monkeypatch):
    if profile.backend == "docker":
        pytest.skip("A missing image would be asked of a registry.")
    monkeypatch.setitem(KNOWN, "redis", replace(KNOWN["redis"], programs=("no-such-server",)))

    with pytest.raises(SandboxFault, match=r"needs Redis.*apt install redis-server"):
        decide(start(Service("redis")), ":")


def test_stop_ends_the_command_and_the_services(profile, workspace, tmp_path):
    command, service = Sleeper(), Sleeper()
    plan = ServicePlan((Service("redis"), Service("s", run=str(service))))
    sandbox = open_sandbox(profile, workspace=workspace, hidden=[])
    setup = ServiceSetup(plan, Templates(tmp_path / "templates"), 60)

    with pytest.raises(Cancelled):
        decide(
            LastingSandbox(sandbox, setup, lambda: command.count() and service.count()),
            str(command),
        )

    assert (command.count(), service.count()) == (0, 0)


def test_no_service_outlives_a_killed_worker(profile, workspace, tmp_path):
    sleeper, mark = Sleeper(), f"mark-{tmp_path}"
    services = (Service("redis", variables={"MARK": mark}), Service("s", run=str(sleeper)))
    code = f"""
import time
from agents.adapters.sandbox.lasting import LastingSandbox, ServiceSetup
from agents.adapters.servers.declared import Service, ServicePlan
from agents.adapters.sandbox.services.templates import Templates
setup = ServiceSetup(ServicePlan({services!r}), Templates({tmp_path / "templates"!r}), 60)
lasting = LastingSandbox(open_sandbox({profile!r}, workspace={workspace!r}, hidden=[]), setup)
lasting.start_services()
time.sleep(90)
"""
    with worker(code):
        assert eventually(sleeper.count)
        everything = psutil.process_iter(["environ"])
        marked = [each for each in everything if (each.info["environ"] or {}).get("MARK") == mark]
        running = {child for each in marked for child in each.children(recursive=True)}
        assert "redis-server" in {each.name() for each in running}

    assert eventually(lambda: not sleeper.count() and not any(p.is_running() for p in running))
