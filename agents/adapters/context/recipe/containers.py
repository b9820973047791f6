"""Turns the containers of a CI job or a Compose file into services on the sandbox's loopback."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from agents.adapters.context.files import strings
from agents.adapters.context.recipe.parsing import VERSION, port_of
from agents.adapters.context.variables import variable_problem
from agents.adapters.servers.declared import Service
from agents.adapters.servers.known import KNOWN

_SERVER_OF_IMAGE = {
    "postgres": r"postgres(?:ql)?(?:-ssl)?|postgis|pgvector|timescaledb(?:-ha)?",
    "redis": r"redis(?:-stack(?:-server)?)?|valkey",
    "mysql": r"mysql(?:-server)?",
    "mariadb": r"mariadb",
}
_SCHEMES = {"postgres": "postgres", "mysql": "mysql|mariadb", "mariadb": "mysql|mariadb"}
_NAMES_A_HOST = re.compile(r"HOST|SERVER|ADDR|ENDPOINT", re.IGNORECASE)
# These steer CI's own tools, or installers, which set-up configures by itself.
_FOR_CI_ONLY = re.compile(
    r"(?:GITHUB|GH|GIT|CI|DOCKER|COMPOSE|TOX|COVERAGE|COVERALLS|CODECOV|UV|PIP|POETRY|NPM|YARN)_.*"
    r"|CI|TOXENV|(?:FORCE|NO)_COLOR|PY_COLORS|PYTEST_ADDOPTS|PGDATA|.*_PROXY|.*CACHE_(?:DIR|HOME)",
    re.IGNORECASE,
)
_MOST_VARIABLES = 50
_LONGEST_VALUE = 1000
_SHELL_VARIABLE = re.compile(r"\$(?:(\$)|(\w+)|\{(\w+)(?::?([-?])([^{}]{0,1000}))?\})")


@dataclass(frozen=True)
class Container:
    hosts: tuple[str, ...]  # The names by which other containers reach it.
    image: str
    variables: Mapping[str, str]
    ports: tuple[str, ...] = ()  # As published, such as 5433:5432. None if tests run beside it.


def on_loopback(
    containers: Iterable[Container], variables: Mapping[str, str]
) -> tuple[tuple[Service, ...], dict[str, str]]:
    """The known servers among the containers, and the tests' `variables` that lead to them."""
    services: list[Service] = []
    hosts: list[str] = []
    for container in containers:
        if service := _service(container):
            hosts += container.hosts
            if all(service.name != s.name and port_of(service) != port_of(s) for s in services):
                services.append(service)
    local = {name: with_localhost(name, value, hosts) for name, value in variables.items()}
    local = {name: value for name, value in _usable(local) if not _FOR_CI_ONLY.fullmatch(name)}
    # CI often starts several databases, of which one run of the tests uses one.
    urls = {s.name: _database_in_urls(s, local.values()) for s in services if s.name in _SCHEMES}
    unused = {name for name in urls if not urls[name]} if any(urls.values()) else set()
    kept = (_with_database(each, urls.get(each.name)) for each in services)
    return tuple(each for each in kept if each.name not in unused), local


def with_localhost(name: str, value: str, hosts: Iterable[str]) -> str:
    for host in map(re.escape, hosts):
        value = re.sub(
            rf"(://(?:[^/@\s]*@)?|\bhost=){host}(?![\w.@-])(?!:\w*@)", r"\1localhost", value
        )
        if _NAMES_A_HOST.search(name):
            value = re.sub(rf"^{host}(?=(?::\d+)?$)", "localhost", value)
    return value


def variables_in(value: Any) -> dict[str, str]:
    """Variables written as a table, or as a list of NAME=value."""
    if not isinstance(value, dict):
        return dict(line.split("=", 1) for line in strings(value) if "=" in line)
    plain = {name: v.get("value") if isinstance(v, dict) else v for name, v in value.items()}
    return {name: text for name, text in plain.items() if isinstance(text, str)}


def expanded(text: str, known: Mapping[str, str]) -> str | None:
    """Fill in $NAME and ${NAME:-default}. None if a value is not in the repository."""

    def value(found: re.Match[str]) -> str:
        name = found[2] or found[3]
        return found[1] or (known.get(name) or found[5] if found[4] == "-" else known[name])

    try:
        return _SHELL_VARIABLE.sub(value, text) if len(text) <= _LONGEST_VALUE else None
    except KeyError:
        return None


def all_expanded(variables: Mapping[str, str], known: Mapping[str, str]) -> dict[str, str]:
    values = {name: expanded(text, known) for name, text in variables.items()}
    return {name: text for name, text in values.items() if text is not None}


def _service(container: Container) -> Service | None:
    path, _, tag = container.image.partition("@")[0].rpartition("/")[2].partition(":")
    name = next((n for n, images in _SERVER_OF_IMAGE.items() if re.fullmatch(images, path)), "")
    if not name:
        return None
    server, tag = KNOWN[name], tag if VERSION.fullmatch(tag) else ""
    repository = re.sub(r"^(docker\.io/)?(library/)?|[:@].*", "", container.image)
    is_official = repository == server.images[0]
    image = f"{repository}:{tag or 'latest'}" if repository in server.images[1:] else ""
    settings = {variable for names in server.settings.values() for variable in names[:-1]}
    published = (re.search(rf"(\d{{4,5}}):{server.port}(/tcp)?$", each) for each in container.ports)
    port = next((int(found[1]) for found in published if found), server.port)
    return Service(
        name,
        version=tag if is_official and tag != "latest" else "",
        image=image,
        port=port if port != server.port and 1024 <= port <= 65535 else 0,
        variables={n: v for n, v in _usable(container.variables) if n in settings and v},
    )


def _usable(variables: Mapping[str, str]) -> list[tuple[str, str]]:
    return [
        (name, value)
        for name, value in variables.items()
        if len(value) <= _LONGEST_VALUE and not variable_problem(name, value)
    ][:_MOST_VARIABLES]


def _database_in_urls(service: Service, values: Iterable[str]) -> str | None:
    url = re.compile(rf"(?:{_SCHEMES[service.name]})[\w+]*://[^/\s]*/(\w+)")
    return next((found[1] for found in map(url.search, values) if found), None)


def _with_database(service: Service, database: str | None) -> Service:
    """CI may create in a step of its own the database that a URL names."""
    variable = "POSTGRES_DB" if service.name == "postgres" else "MYSQL_DATABASE"
    if not database:
        return service
    return replace(service, variables={**service.variables, variable: database})
