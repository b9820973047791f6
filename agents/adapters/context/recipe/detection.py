"""Finds the services that a repository's tests run beside, in its CI or else in Compose."""

import posixpath
import re

from agents.adapters.context.files import RepositoryFiles, printable
from agents.adapters.context.recipe.compose import compose_files, from_compose, read_compose
from agents.adapters.context.recipe.containers import Container, on_loopback
from agents.adapters.context.recipe.jobs import Job, JobStep, find_jobs
from agents.adapters.context.recipe.step_scripts import variables_before_the_runner
from agents.adapters.context.recipe.values import DetectedServices
from agents.adapters.context.shell import in_folder, until_one_fails

_RUNS_TESTS = re.compile(r"test|\b(?:tox|nox|rspec|jest|mocha|rake|verify|coverage run)\b")
_ONLY_PREPARES = re.compile(
    r"install|\b(?:sync|npm ci|psql|mysql|createdb|echo|export|cp|up|build|migrate|db:\w+)\b"
    r"|--notest|^#"
)
_NOT_THE_SUITE = re.compile(
    r"e2e|end-to-end|playwright|cypress|selenium|browser|deploy|release|bench|smoke|nightly|docker"
)
_COMPOSE = re.compile(r"docker[ -]compose\b([^\n;&|]{0,300}?) (up|run|exec)\b([^\n;&|]*)")
_RUNNER = re.compile(r"^(?:uv|poetry|pipenv|pdm) run ")  # Commands are in that environment anyway.
_WRITES_ENV = re.compile(r"(?:touch|cp [\w.-]+) \.env")
_IGNORES_ENV = re.compile(r"(?m)^\*?\.env\*?\s*$")
_MIGRATES = re.compile(
    r"""(?:npx\ |bundle\ exec\ |python3?\ -m\ |pnpm\ (?:exec\ )?|yarn\ |bin/)?(?:
        alembic\ upgrade\ heads? | flask\ db\ upgrade
      | prisma\ (?:migrate\ deploy|db\ push) | knex\ migrate:latest | drizzle-kit\ (?:migrate|push)
      | sequelize(?:-cli)?\ db:migrate | (?:rails|rake)(?:\ db:[\w:]+)+
      | (?:npm\ run|yarn(?:\ run)?|pnpm(?:\ run)?|bun\ run|make)\ [\w:-]*migrat[\w:-]*
      | (?:python3?\ |\./)[\w/]*manage\.py\ migrate
      | (?:(?:ba)?sh\ |\./)[\w./]*(?:prestart|migrate)\.sh
    )(?:\ --[\w=-]+)*""",
    re.VERBOSE,
)


def detect_services(files: RepositoryFiles) -> DetectedServices | None:
    for job in sorted(find_jobs(files), key=_unlikelihood):
        if found := _from_job(files, job):
            return found
    return from_compose(files)


def only_migrates(command: str) -> bool:
    """Whether a shell line does nothing but run the usual migration tools."""
    parts = filter(None, (part.strip(" \t()") for part in re.split(r"\n|&&|;", command)))
    return all(
        _MIGRATES.fullmatch(_RUNNER.sub("", part))
        or _WRITES_ENV.fullmatch(part)
        or re.fullmatch(r"cd [\w./-]+|set -e", part)
        for part in parts
    )


def _unlikelihood(job: Job) -> tuple[bool, bool, bool]:
    name = f"{posixpath.basename(job.path)} {job.name}".lower()
    has_postgres = any("post" in each.image for each in job.containers)
    return bool(_NOT_THE_SUITE.search(name)), "test" not in name, not has_postgres


def _from_job(files: RepositoryFiles, job: Job) -> DetectedServices | None:
    if not (testing := [step for step in job.steps if _runs_tests(step)]):
        return None
    # Where the suite runs once for each database, the run on a server is the one to follow.
    tests = max(testing, key=lambda step: bool(re.search("postgres|mysql", str(step.variables))))
    variables: dict[str, str] = {}
    containers, source = job.containers, f"{job.path}, job {job.name}"
    if not on_loopback(containers, {})[0] and (composed := _composed(files, job, tests)):
        path, containers, variables = composed
        source += f", with {path}"
    variables |= {**job.variables, **tests.variables, **variables_before_the_runner(files, tests)}
    services, variables = on_loopback(containers, variables)
    if not services:
        return None
    before = job.steps[: job.steps.index(tests) + 1]
    prepare = until_one_fails(line for step in before for line in _preparations(files, step)) or ""
    serves_tests = not _unlikelihood(job)[0]
    return DetectedServices(printable(source[:300]), services, variables, prepare, serves_tests)


def _runs_tests(step: JobStep) -> bool:
    lines = (line.strip() for line in re.split(r"\n|&&", step.script))
    plain = (re.sub(r" --(?!notest)\S+", "", line) for line in lines)
    return any(_RUNS_TESTS.search(line) and not _ONLY_PREPARES.search(line) for line in plain)


def _composed(
    files: RepositoryFiles, job: Job, tests: JobStep
) -> tuple[str, list[Container], dict[str, str]] | None:
    """What the job starts with `docker compose`."""
    for step in job.steps:
        for options, verb, arguments in _COMPOSE.findall(step.script):
            named = re.findall(r"(?:-f|--file)[ =](\S+)", options)
            paths = [posixpath.normpath(posixpath.join(step.folder, name)) for name in named]
            plain = [p for p in compose_files(files) if re.search(r"compose\.ya?ml$", p)]
            started = re.findall(r"(?<!\S)[a-zA-Z][\w.-]*", arguments) if verb == "up" else []
            for path in filter(files.has, paths or plain):
                outside = not _COMPOSE.search(tests.script)
                containers, variables = read_compose(files, path, started, from_outside=outside)
                if containers:
                    return path, containers, variables
    return None


def _preparations(files: RepositoryFiles, step: JobStep) -> list[str | None]:
    if "$" in step.folder or re.search(r"\bcd\s", step.script):
        return []
    folder = "" if (tidy := posixpath.normpath(step.folder)) == "." else tidy
    lines = (_RUNNER.sub("", line.strip()) for line in re.split(r"\n|&&", step.script))
    # An .env that git does not ignore would become part of every change.
    ignores_env = not files.has(posixpath.join(folder, ".env")) and any(
        _IGNORES_ENV.search(files.text(posixpath.join(each, ".gitignore"))) for each in ("", folder)
    )
    return [
        in_folder(folder, line)
        for line in lines
        if _MIGRATES.fullmatch(line) or (ignores_env and _WRITES_ENV.fullmatch(line))
    ]
