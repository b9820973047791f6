"""Tells a suite that cannot run at all from one that is merely red, and says what it lacks."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from agents.adapters.servers.known import KNOWN
from agents.flow.evidence.results import Results

_NOT_FOUND = 127
_NO_CONNECTION = re.compile(
    r"connection ?refused|ECONNREFUSED|ENOTFOUND|EAI_AGAIN|could not translate host name"
    r"|failed to resolve host|(?:can.t|could not|couldn.t|failed to) connect to"
    r"|connection to server .{0,200}failed|can.t reach database server"
    r"|name or service not known|temporary failure in name resolution",
    re.IGNORECASE,
)
_NO_PROGRAM = re.compile(r"([\w.+-]{1,60}): (?:command )?not found$")
_NO_PACKAGE = re.compile(
    r"No module named|ImportError|Cannot find (?:module|package)|cannot load such file"
    r"|^Error: spawn .* ENOENT"
    r"|ImproperlyConfigured|while loading conftest|django/conf/__init__\.py"
    r"|in execute_from_command_line$"  # A command of Django's crashed before any test's result.
)
_RAISED = re.compile(r"(?:E +)?([\w.]*(?:Error|Exception|ImproperlyConfigured): .*)")
_NO_VARIABLE = re.compile(r"(?:<frozen os>|raise KeyError\(key\)).*\n(?:E +)?KeyError: '(\w+)'")
_NO_LOGIN = re.compile(
    r"""(?P<POSTGRES_USER>role) "[\w.-]+" does not|(?P<POSTGRES_DB>database) "[\w.-]+" does not"""
    r"|(?P<MYSQL_USER>Access denied for user)|(?P<MYSQL_DATABASE>Unknown database)"
)
_UNKNOWN_HOST = re.compile(
    r"""(?:translate host name|resolve host|ENOTFOUND|EAI_AGAIN|connecting to|server host)"""
    r""" ["']?(?!localhost\b)([a-z][\w.-]*\w)"""
)
_SERVICE_FAILED = re.compile(r"The service \S+ (?:ended|was not ready)|\[`prepare` failed")
_SIGNS = {
    "postgres": r"\b5432\b|psycopg|asyncpg|postgres|PG::",
    "redis": r"\b6379\b|redis",
    "mysql": r"\b3306\b|mysql|mariadb",
}
# Servers that are not built in, which a repository starts by their command.
_OTHERS = {
    "MongoDB": r"\b27017\b|mongo",
    "RabbitMQ": r"\b5672\b|amqp",
    "Elasticsearch": r"\b9200\b|elastic",
    "Memcached": r"\b11211\b|memcache",
}
_OWN_SERVICE = "services:\n  - {name: NAME, run: COMMAND, ready: COMMAND THAT TRIES IT}"


@dataclass(frozen=True)
class Obstacle:
    cause: str  # One sentence.
    fix: str = ""
    lines: str = ""  # For .daedalus.yml.
    shown_by: str = ""  # The output that shows it.
    part: str = ""  # `setup` or `services`, if no command can run until that is left out.


def find_obstacle(results: Results, output: str, running: Collection[str] = ()) -> Obstacle | None:
    """Why no test could run, if none did. `running` names the services that the run had."""
    lines = [line[:500].strip() for line in output.splitlines()]
    if not results.exit_code or results.passed_count:
        return None
    if _SERVICE_FAILED.match(output):
        fix = "Mend the service or `prepare` in .daedalus.yml."
        return Obstacle(
            "The services could not be made ready.", fix, shown_by=output.strip(), part="services"
        )
    login = next(filter(None, map(_NO_LOGIN.search, lines)), None)
    if login and running and _all_failed_to_begin(results):
        return _missing_login(login, running)
    refused = list(filter(_NO_CONNECTION.search, lines))
    if refused and _all_failed_to_begin(results):
        return _missing_service(refused, output, running)
    if results.failed:
        shown_by = next(iter(results.causes.values()), "")
        if len(results.unrun) < len(results.failed) or not shown_by:
            return None
    elif results.exit_code == _NOT_FOUND and (
        found := next(filter(None, map(_NO_PROGRAM.search, lines)), None)
    ):
        fix = "Install it on the server or in set-up, or name another command in .daedalus.yml:"
        return Obstacle(f"The program {found[1]} is missing.", fix, "test: COMMAND", found[0])
    elif unset := _NO_VARIABLE.search("\n".join(lines)):
        name = unset[1]
        cause, fix = f"The variable {name} is not set.", "Give it a value in .daedalus.yml:"
        return Obstacle(cause, fix, f"variables: {{{name}: VALUE}}", f"KeyError: '{name}'")
    elif sign := next(filter(_NO_PACKAGE.search, reversed(lines)), ""):
        # pytest calls any error in a conftest an ImportError. The last one raised says what it is.
        raised = next(filter(None, map(_RAISED.fullmatch, reversed(lines))), None)
        shown_by = raised[1] if raised else sign
    else:
        return None
    return Obstacle(
        "Errors keep every test from starting.",
        "If a package or a setting is missing, give it in .daedalus.yml:",
        "setup: COMMAND THAT INSTALLS ALL\nvariables: {NAME: value}",
        shown_by,
    )


def shows_refusal(output: str) -> bool:
    return bool(_NO_CONNECTION.search(output))


def _all_failed_to_begin(results: Results) -> bool:
    # pytest cuts a cause at the terminal's width, often before the word "refused".
    return all(
        name in results.unrun
        or _NO_CONNECTION.search(cause := results.causes.get(name, "connection refused"))
        or re.search(r"Operational|Connect|URLError|\.\.\.$", cause)
        for name in results.failed
    )


def _missing_login(found: re.Match[str], running: Collection[str]) -> Obstacle:
    variable = found.lastgroup or ""
    server = "postgres" if variable.startswith("POSTGRES") else "mysql"
    server = "mariadb" if server == "mysql" and "mariadb" in running else server
    password = ", MYSQL_PASSWORD: VALUE" if variable == "MYSQL_USER" else ""
    others = "".join(f"\n  - {name}" for name in running if name != server and name in KNOWN)
    return Obstacle(
        f"{KNOWN[server].title} runs, but lacks the user or the database that the suite asks for.",
        "Name it in .daedalus.yml:",
        f"services:\n  - {{name: {server}, variables: {{{variable}: VALUE{password}}}}}{others}",
        found.string,
    )


def _missing_service(refused: list[str], output: str, running: Collection[str]) -> Obstacle:
    # The lines that tell of the failure decide. Only if they name no server does the rest.
    for text in ("\n".join(refused), output):
        names = [name for name, sign in _SIGNS.items() if re.search(sign, text, re.IGNORECASE)]
        others = [name for name, sign in _OTHERS.items() if re.search(sign, text, re.IGNORECASE)]
        if names or others:
            break
    titles = " and ".join([*(KNOWN[name].title for name in names), *others]) or "a server"
    have = {*running, *(["mysql"] if "mariadb" in running else [])}
    if lacking := [name for name in names if name not in have]:
        lines = f"services: [{', '.join([*(n for n in running if n in KNOWN), *lacking])}]"
        return Obstacle(
            f"The suite needs {titles}.", "Say so in .daedalus.yml:", lines, refused[-1]
        )
    if names and not others:
        host = _UNKNOWN_HOST.search("\n".join(refused))
        place = f"the host `{host[1]}`, and not at" if host else "another address than"
        return Obstacle(
            f"The suite looks for {titles} at {place} localhost and its port.",
            "Point the application's own setting there in .daedalus.yml, such as:",
            "variables: {DB_HOST: localhost}",
            refused[-1],
        )
    cause = f"The suite needs {titles}, and tests have no network."
    return Obstacle(cause, "Start it in .daedalus.yml:", _OWN_SERVICE, refused[-1])
