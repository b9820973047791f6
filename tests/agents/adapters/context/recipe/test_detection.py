import json

import pytest

from agents.adapters.context.recipe.parsing import recipe_at
from agents.adapters.context.recipe.values import DetectedServices
from agents.adapters.servers.declared import Service
from daedalus_site import inspection

WORKFLOW = """\
env: {DB: shop, FORCE_COLOR: 1}
jobs:
  e2e:
    services: {db: {image: mysql}}
    steps: [{run: npx playwright test}]
  unit:
    container: python:3.12
    strategy: {matrix: {pg: [16, 15]}}
    services:
      db:
        image: postgres:${{ matrix.pg }}
        env: {POSTGRES_DB: "${{ env.DB }}", POSTGRES_PASSWORD: pw, PGDATA: /x}
      cache: {image: bitnami/redis:7.2}
      search: {image: elasticsearch:8}
    steps:
      - run: pip install pytest
      - {run: uv run alembic upgrade head, working-directory: api}
      - run: pytest
        env:
          DATABASE_URL: postgres://db:pw@db:5432/shop
          REDIS_HOST: cache
          ENGINE: db
          KEY: ${{ secrets.KEY }}
"""
GITLAB = """\
variables: {POSTGRES_DB: shop, URL: "postgres://postgres@pg/$POSTGRES_DB", T: $CI_JOB_TOKEN}
.database:
  services: [{name: "postgis/postgis:16-3.4", alias: pg}, "redis:latest"]
  variables: {CACHE: "redis://redis:6379"}
rspec:
  extends: .database
  script: [bundle exec rails db:schema:load, bundle exec rspec]
"""
COMPOSE = """\
services:
  db:
    image: mariadb:${TAG:-11}
    ports: ["3307:3306"]
    environment: ["MYSQL_ROOT_PASSWORD=${PASSWORD:?}"]
"""
APPLICATION = "  web:\n    environment: {DB_HOST: db, DB_USER: root, MODE: production}\n"


@pytest.fixture
def detected(inspect):
    return lambda files: inspect(files).detected_services


def test_github_actions(detected):
    assert detected({".github/workflows/ci.yml": WORKFLOW}) == DetectedServices(
        ".github/workflows/ci.yml, job unit",
        (
            Service("postgres", "16", variables={"POSTGRES_DB": "shop", "POSTGRES_PASSWORD": "pw"}),
            Service("redis"),
        ),
        {
            "DB": "shop",
            "DATABASE_URL": "postgres://db:pw@localhost:5432/shop",
            "REDIS_HOST": "localhost",
            "ENGINE": "db",
        },
        "(cd api && alembic upgrade head)",
    )


def test_a_server_that_an_action_starts(detected):
    workflow = "jobs: {test: {steps: [{uses: someone/setup-redis@v1}, {run: npm test}]}}"
    assert detected({".github/workflows/ci.yml": workflow}).services == (Service("redis"),)


def with_steps(*scripts):
    steps = [{"run": script} for script in scripts]
    job = {"services": {"cache": {"image": "redis"}}, "steps": steps}
    return {".github/workflows/a.yml": json.dumps({"jobs": {"a": job}})}


@pytest.mark.parametrize("script", ["make test-ci", "npm run test:ci", "./run ci:test", "ci/test"])
def test_a_test_step_may_be_named_after_ci(detected, script):
    assert detected(with_steps(script)).services == (Service("redis"),)
    assert detected(with_steps("npm ci --prefix tests")) is None


def test_variables_set_before_the_runner_are_followed_into_scripts(detected):
    scripts = {
        "scripts/start-tests.sh": "OTHER=1 python wait.py\nbash scripts/suite.sh",
        "scripts/suite.sh": (
            "MODE=test NAME='a b' coverage run -m pytest\nKEY=$KEY pytest\n"
            "if false; then\n  SLOW=1 pytest\nfi\nsh scripts/start-tests.sh"
        ),
    }
    found = detected(with_steps("bash scripts/start-tests.sh") | scripts)
    assert found.variables == {"MODE": "test", "NAME": "a b"}


@pytest.mark.parametrize("line", ["touch .env", "cp .env.example .env"])
def test_an_env_file_is_written_as_in_ci_if_git_ignores_it(detected, line):
    workflow = with_steps(line, "npm run db:migrate && npm test")
    assert detected(workflow).prepare == "npm run db:migrate"
    assert detected(workflow | {".gitignore": ".env\n"}).prepare == f"{line} && npm run db:migrate"


def test_gitlab_ci(detected):
    assert detected({".gitlab-ci.yml": GITLAB}) == DetectedServices(
        ".gitlab-ci.yml, job rspec",
        (
            Service("postgres", image="postgis/postgis:16-3.4", variables={"POSTGRES_DB": "shop"}),
            Service("redis"),
        ),
        {
            "POSTGRES_DB": "shop",
            "URL": "postgres://postgres@localhost/shop",
            "CACHE": "redis://localhost:6379",
        },
        "bundle exec rails db:schema:load",
    )


def test_compose_alone_is_only_a_guess(detected):
    found = detected({"compose.yaml": COMPOSE + APPLICATION, ".env": "PASSWORD=pw"})
    assert found == DetectedServices(
        "compose.yaml",
        (Service("mariadb", "11", variables={"MYSQL_ROOT_PASSWORD": "pw"}),),
        {"DB_HOST": "localhost", "DB_USER": "root"},
        serves_tests=False,
    )


def test_compose_that_ci_starts_is_reached_at_its_published_port(detected):
    workflow = "jobs: {test: {steps: [{run: docker compose up -d db}, {run: pytest}]}}"
    found = detected({"compose.yaml": COMPOSE + APPLICATION, ".github/workflows/a.yml": workflow})
    assert (found.services[0].port, found.variables, found.serves_tests) == (3307, {}, True)


def test_an_ignored_env_file_is_not_read(detected):
    found = detected({"compose.yaml": COMPOSE, ".env": "PASSWORD=real", ".gitignore": ".env"})
    assert found.services[0].variables == {}


def test_the_example_stands_in_for_an_ignored_env_file(detected):
    files = {".env": "PASSWORD=real", ".env.example": "export PASSWORD=pw", ".gitignore": ".env"}
    found = detected({"compose.yaml": COMPOSE} | files)
    assert found.services[0].variables == {"MYSQL_ROOT_PASSWORD": "pw"}


@pytest.mark.parametrize("name", [".gitlab-ci.yml", "compose.yml", ".github/workflows/a.yml"])
@pytest.mark.parametrize(
    "text",
    [
        "services: [",
        "services: 3\njobs: [a]",
        "services: {a: [], b: {image: [], environment: 3, ports: {}, env_file: [{}]}}",
        "jobs: {a: {services: {a: []}, steps: [3, {run: []}], container: [], env: a}}",
        "a: {extends: a, script: {}, services: [[], {}], variables: b}",
    ],
)
def test_odd_files_give_no_services(detected, name, text):
    assert detected({name: text}) is None


def test_inspect_shows_the_source_and_writes_the_file_once(detected, root, capsys):
    found = detected({".github/workflows/ci.yml": WORKFLOW})
    inspection.inspect([str(root)])
    assert (
        "postgres 16, redis  (from .github/workflows/ci.yml, job unit)" in capsys.readouterr().out
    )

    inspection.inspect([str(root), "--write"])
    written = recipe_at(root)
    assert (written.services, written.variables) == (found.services, found.variables)
    text = (root / ".daedalus.yml").read_text()
    assert "\n- {name: postgres, version: '16', variables: {POSTGRES_DB: shop," in text
    (root / ".daedalus.yml").write_text("test: ./check\nservices: []")
    with pytest.raises(SystemExit, match="exists already"):
        inspection.inspect([str(root), "--write"])

    capsys.readouterr()
    inspection.inspect([str(root), "--json"])
    shown = json.loads(capsys.readouterr().out)
    assert (shown["test_command"], shown["services"], shown["variables"]) == ("./check", [], {})
    assert shown["sources"] == {"test_command": ".daedalus.yml"}
