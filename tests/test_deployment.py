"""The files that deploy Daedalus agree with the product, and keep what the manual says of them."""

import configparser
import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import yaml
from django.core.management import get_commands, load_command_class
from django.urls import reverse

from daedalus_site import services
from daedalus_site.cli import COMMANDS

ROOT = Path(__file__).parent.parent
DOCKERFILE = (ROOT / "Dockerfile").read_text()
COMPOSE = (ROOT / "compose.yaml").read_text()
# As Compose reads it when .env sets nothing that has a default.
SERVICES = yaml.safe_load(re.sub(r"\$\{\w+:-(.*?)\}", r"\1", COMPOSE))["services"]


def described_names():
    rows = re.findall(r"^\| (`[A-Z].*?) \|", (ROOT / "docs/deployment.md").read_text(), re.M)
    settings = re.findall(r"^#(\w+)=", (ROOT / ".env.example").read_text(), re.M)
    return {*settings, *re.findall(r"`(\w+)`", " ".join(rows))}


def command_lines():
    unit = configparser.ConfigParser()
    unit.read(ROOT / "deploy/daedalus.service")
    yield shlex.split(unit["Service"]["ExecStart"])
    yield json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.M)[1])
    yield from (service["command"] for service in SERVICES.values() if "build" in service)


@pytest.mark.parametrize("line", list(command_lines()), ids=" ".join)
def test_every_command_line_is_one_that_daedalus_accepts(line):
    program, name, *arguments = line
    assert Path(program).name == "daedalus"
    assert name in COMMANDS
    load_command_class(get_commands()[name], name).create_parser(program, name).parse_args(
        arguments
    )


def test_every_variable_is_a_setting_or_is_described_for_compose():
    in_image = re.findall(r"(\w+)=", " ".join(re.findall(r"^(?:ENV|ARG) .*", DOCKERFILE, re.M)))
    named = {*in_image, *SERVICES["web"]["environment"], *re.findall(r"\$\{(\w+)", COMPOSE)}
    assert named - described_names() == {"PGPASSWORD", "PYTHONUNBUFFERED"}
    assert set(SERVICES["web"]["build"]["args"]) == set(re.findall(r"^ARG (\w+)", DOCKERFILE, re.M))


def test_the_image_is_built_from_what_the_wheel_needs_and_nothing_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    rules = re.findall(r"^[^#\n].*", (ROOT / ".dockerignore").read_text(), re.M)
    assert rules[0] == "*"
    admitted = {rule[1:] for rule in rules if rule.startswith("!")}
    files = {"pyproject.toml", "constraints.txt", project["project"]["readme"], "LICENSE"}
    assert admitted == {*packages, *files}


def test_the_stores_have_no_network_and_their_sockets_are_where_the_settings_say(tmp_path):
    worker = SERVICES["worker"]
    mounted = dict(volume.split(":")[:2] for volume in worker["volumes"])
    assert services.database(worker["environment"], tmp_path)["HOST"] == mounted["postgres-socket"]
    redis_url = services.redis_url(worker["environment"])
    assert redis_url == f"unix://{mounted['redis-socket']}/redis.sock"
    assert SERVICES["postgres"]["network_mode"] == SERVICES["redis"]["network_mode"] == "none"
    assert not set(worker["networks"]) & set(SERVICES["web"]["networks"])


def test_only_the_pages_are_published_and_only_on_loopback():
    published = {name: each["ports"] for name, each in SERVICES.items() if "ports" in each}
    assert published == {"web": ["127.0.0.1:8420:8420"]}


def test_the_health_checks_look_at_what_the_product_provides():
    assert f'{reverse("healthz")}"' in DOCKERFILE
    sign = Path(SERVICES["worker"]["healthcheck"]["test"].split()[1])
    assert str(sign.parent) == SERVICES["worker"]["environment"]["DAEDALUS_WORKSPACE_DIR"]
    assert f'"{sign.name}"' in (ROOT / "agents/engine/workers/registration.py").read_text()


def test_a_worker_has_time_to_drain_before_it_is_killed(settings):
    assert (
        int(SERVICES["worker"]["stop_grace_period"].removesuffix("s"))
        >= settings.DRAIN_SECONDS + 15
    )
