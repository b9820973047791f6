"""The question about a suite that cannot run shows the real error, and the line that mends it."""

import subprocess
import sys

import pytest

from agents.adapters.context.recipe.parsing import parse_recipe
from tests.agents.flow.evidence.test_baseline import obstacle

CONFTEST = """\
ImportError while loading conftest '/sandbox/workspace/tests/conftest.py'.
tests/conftest.py:9: in <module>
    raise RuntimeError(
E   RuntimeError: The folder 'static' does not exist.
"""
SETTINGS = """\
  File "/venv/site-packages/django/conf/__init__.py", line 190, in __init__
  File "/sandbox/workspace/settings.py", line 3, in <module>
FileNotFoundError: [Errno 2] No such file or directory: 'key.pem'
"""
COLLECTING = """\
  File "/venv/django/core/management/__init__.py", line 442, in execute_from_command_line
OSError: [Errno 30] Read-only file system: '/static'
"""
NOT_LET_IN = 'OperationalError: connection to server at "::1", port 5432 failed: FATAL:  {}'


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        (CONFTEST, "RuntimeError: The folder 'static'"),
        (SETTINGS, "FileNotFoundError: [Errno 2]"),
        (COLLECTING, "OSError: [Errno 30]"),
        ("Error: spawn tsx ENOENT", "Error: spawn tsx"),
    ],
)
def test_an_error_while_loading_is_shown_by_the_last_one_raised(output, shown):
    assert obstacle(output).shown_by.startswith(shown)


def test_a_variable_that_is_not_set_is_named():
    code = "import os; os.environ['SHOP_KEY']"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert obstacle(ran.stderr).lines == "variables: {SHOP_KEY: VALUE}"
    assert obstacle("  File \"check.py\", line 1, in <module>\nKeyError: 'price'") is None


def test_the_host_that_the_suite_looks_for_is_named():
    output = "psycopg.OperationalError: failed to resolve host 'db': Name or service not known"
    assert "PostgreSQL at the host `db`" in obstacle(output, ["postgres"]).cause


@pytest.mark.parametrize(
    ("output", "server", "variable"),
    [
        (NOT_LET_IN.format('role "shop" does not exist'), "postgres", "POSTGRES_USER"),
        (NOT_LET_IN.format('database "shop" does not exist'), "postgres", "POSTGRES_DB"),
        ("Error: Access denied for user 'shop'@'localhost'", "mariadb", "MYSQL_USER"),
        ("Error: Unknown database 'shop'", "mysql", "MYSQL_DATABASE"),
    ],
)
def test_a_missing_user_or_database_is_not_taken_for_a_wrong_address(output, server, variable):
    lines = obstacle(output, [server, "redis"]).lines
    database, cache = parse_recipe(lines.encode()).services
    assert (database.name, cache.name) == (server, "redis") and variable in database.variables
