"""The jobs of GitHub Actions and GitLab CI, as far as they say what tests run beside."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from agents.adapters.context.files import RepositoryFiles, Table, strings, table
from agents.adapters.context.recipe.containers import Container, all_expanded, variables_in

_GITLAB = ".gitlab-ci.yml"
_MOST_WORKFLOWS = 40
_MOST_EXTENDED = 10
_EXPRESSION = re.compile(r"\$\{\{\s*([^{}]{0,300}?)\s*\}\}")
_SERVER = "(redis|postgres|mysql|mariadb)"
# An action such as `setup-redis`, or a server that the runner has installed.
_STARTS_A_SERVER = re.compile(
    rf"^[\w-]+/[\w-]*?{_SERVER}[\w-]*@|systemctl start {_SERVER}|service {_SERVER}[\w-]* start"
)
_MAPPED_PORT = re.compile(r"job\.services\.[\w-]+\.ports\W+(\d+)\W*")


@dataclass(frozen=True)
class JobStep:
    script: str
    name: str = ""
    folder: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    path: str
    name: str
    containers: list[Container]
    variables: Mapping[str, str]
    steps: list[JobStep]


def find_jobs(files: RepositoryFiles) -> Iterator[Job]:
    workflows = files.starting(".github/workflows/", ".gitea/workflows/", ".forgejo/workflows/")
    for path in [path for path in workflows if path.endswith((".yml", ".yaml"))][:_MOST_WORKFLOWS]:
        if re.search(r"services:|compose|redis|postgres|mysql|mariadb", files.text(path)):
            workflow = files.yaml(path)
            for name, job in table(workflow, "jobs").items():
                yield _github_job(path, name, workflow, table(job))
    if files.has(_GITLAB):
        pipeline = files.yaml(_GITLAB)
        for name in pipeline:
            if not name.startswith(".") and "script" in (job := _extended(pipeline, name)):
                yield _gitlab_job(name, pipeline, job)


def _github_job(path: str, name: str, workflow: Table, job: Table) -> Job:
    known = _first_of_matrix(table(job, "strategy", "matrix"))

    def filled(text: Any) -> str:
        def value(found: re.Match[str]) -> str:
            port = _MAPPED_PORT.fullmatch(found[1])
            return port[1] if port else known.get(found[1], found[0])

        return _EXPRESSION.sub(value, text[:10_000])[:10_000] if isinstance(text, str) else ""

    def variables_of(owner: Any) -> dict[str, str]:
        given = {key: filled(text) for key, text in variables_in(table(owner, "env")).items()}
        return {key: text for key, text in given.items() if "${{" not in text}  # Such as secrets.

    variables: dict[str, str] = {}
    for owner in (workflow, job, job.get("container")):
        variables |= variables_of(owner)
        known |= {f"env.{key}": text for key, text in variables.items()}
    containers = [
        Container(
            (host,),
            filled(table(service).get("image", service)),
            variables_of(service),
            () if "container" in job else tuple(strings(table(service).get("ports"))),
        )
        for host, service in table(job, "services").items()
    ]
    for step in (step for step in _tables(job.get("steps")) if "if" not in step):
        if started := _STARTS_A_SERVER.search(str(step.get("uses") or step.get("run"))):
            containers.append(Container((), started[started.lastindex or 0], {}))
    defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
    steps = [
        JobStep(
            filled(step["run"]),
            filled(step.get("name")),
            filled((defaults | step).get("working-directory")),
            variables_of(step),
        )
        for step in _tables(job.get("steps"))
        if "run" in step
    ]
    return Job(path, name, containers, variables, steps)


def _first_of_matrix(matrix: Table) -> dict[str, str]:
    first = {key: each[0] for key, each in matrix.items() if isinstance(each, list) and each}
    chosen = table(first, "include") | first
    return {f"matrix.{key}": text for key, text in chosen.items() if isinstance(text, str)}


def _extended(pipeline: Table, name: str) -> Table:
    job: Table = {}
    names = [name]
    for _ in range(_MOST_EXTENDED):
        parent = table(pipeline, names.pop()) if names else {}
        job = parent | job | {"variables": table(parent, "variables") | table(job, "variables")}
        names += strings(parent.get("extends"))
    return job


def _gitlab_job(name: str, pipeline: Table, job: Table) -> Job:
    given = variables_in(pipeline.get("variables")) | variables_in(job["variables"])
    variables = all_expanded(given, {key: text for key, text in given.items() if "$" not in text})
    job = pipeline | table(pipeline, "default") | job
    listed = job.get("services")
    containers = []
    for entry in listed if isinstance(listed, list) else ():
        service = {"name": entry} if isinstance(entry, str) else table(entry)
        image = all_expanded(variables_in(service), variables).get("name", "")
        bare = image.partition(":")[0]
        aliases = str(service.get("alias", "")).replace(",", " ").split()
        own = variables | all_expanded(variables_in(service.get("variables")), variables)
        hosts = (bare.replace("/", "-"), bare.replace("/", "__"), *aliases)
        containers.append(Container(hosts, image, own))
    lines = strings(job.get("before_script")) + strings(job["script"])
    # A `cd` lasts for the rest of the job, so later lines are not known to work from the top.
    moves = any(re.search(r"\bcd\s", line) for line in lines)
    steps = [JobStep(line, folder="$PWD" if moves else "") for line in lines]
    return Job(_GITLAB, name, containers, variables, steps)


def _tables(value: Any) -> list[Table]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
