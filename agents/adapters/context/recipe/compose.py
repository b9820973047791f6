"""The databases of a Compose file."""

import io
import posixpath
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from dotenv.parser import parse_stream

from agents.adapters.context.files import RepositoryFiles, Table, strings, table
from agents.adapters.context.recipe.containers import (
    Container,
    all_expanded,
    expanded,
    on_loopback,
    variables_in,
    with_localhost,
)
from agents.adapters.context.recipe.values import DetectedServices

_FILE = re.compile(
    r"(?:(?:docker|\.devcontainer|tests?|backend|server|api)/)?"
    r"(?:docker-)?compose(?:[.-](test|tests|ci|dev|local))?\.ya?ml"
)
_ORDER = ("test", "tests", "ci", None, "dev", "local")
_EXAMPLE_ENDINGS = ("", ".example", ".sample", ".template", ".dist")
_ABOUT_A_DATABASE = re.compile(r"(?:^|_)(?:DB|DATABASE|POSTGRES|PG|MYSQL|MARIADB|SQL|REDIS)")


def compose_files(files: RepositoryFiles) -> list[str]:
    """Those that may serve tests, the likeliest first."""
    found = filter(None, map(_FILE.fullmatch, files.ending(".yml", ".yaml")))
    return [m[0] for m in sorted(found, key=lambda m: (_ORDER.index(m[1]), m[0].count("/")))]


def from_compose(files: RepositoryFiles) -> DetectedServices | None:
    for path in compose_files(files):
        services, variables = on_loopback(*read_compose(files, path))
        if services:
            return DetectedServices(path, services, variables, serves_tests=False)
    return None


def read_compose(
    files: RepositoryFiles, path: str, started: Collection[str] = (), *, from_outside: bool = False
) -> tuple[list[Container], dict[str, str]]:
    """The containers, and the variables by which the application finds them.

    Tests that run `from_outside` have their own variables, and use the published ports.
    """
    folder, (stem, ending) = posixpath.dirname(path), posixpath.splitext(path)
    known = _dotenv(files, posixpath.join(folder, ".env"))
    overrides = table(files.yaml(f"{stem}.override{ending}"), "services")
    containers = []
    for name, own in table(files.yaml(path), "services").items():
        parts = [table(own), table(overrides, name)]
        variables: dict[str, str] = {}
        for part in parts:
            variables |= _variables(files, folder, part, known)
        ports = (expanded(port, known) for part in parts for port in strings(part.get("ports")))
        image = expanded(str((parts[0] | parts[1]).get("image", "")), known) or ""
        hosts = (name, *strings(parts[0].get("container_name")))
        containers.append(Container(hosts, image, variables, tuple(filter(None, ports))))

    servers = [each for each in containers if on_loopback([each], {})[0]]
    hosts = tuple(host for each in servers for host in each.hosts)
    for client in (each for each in containers if each not in servers and not from_outside):
        leads = {n for n, v in client.variables.items() if with_localhost(n, v, hosts) != v}
        if leads and not re.search(r"admin|commander|exporter|insight", client.image):
            related = leads.union(filter(_ABOUT_A_DATABASE.search, client.variables))
            variables = {n: v for n, v in client.variables.items() if n in related}
            return [replace(each, ports=()) for each in servers], variables
    return [each for each in servers if not started or each.hosts[0] in started], {}


def _variables(
    files: RepositoryFiles, folder: str, service: Table, known: Mapping[str, str]
) -> dict[str, str]:
    variables: dict[str, str] = {}
    for name in strings(service.get("env_file")):
        variables |= _dotenv(files, posixpath.normpath(posixpath.join(folder, name)))
    return variables | all_expanded(variables_in(service.get("environment")), known)


def _dotenv(files: RepositoryFiles, path: str) -> dict[str, str]:
    """Only a file that git does not ignore is read: any other may hold real secrets.

    In its place stands the example that people are told to copy.
    """
    variables: dict[str, str] = {}
    found = next(filter(files.has, (path + ending for ending in _EXAMPLE_ENDINGS)), None)
    for line in parse_stream(io.StringIO(files.text(found, 100_000) if found else "")):
        if line.key and line.value is not None:
            variables |= all_expanded({line.key: line.value}, variables)
    return variables
