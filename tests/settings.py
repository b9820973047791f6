"""The real settings, on a throw-away home, so that no test or check reads the developer's own."""

import atexit
import os
import shutil
import tempfile

os.environ["DAEDALUS_HOME"] = tempfile.mkdtemp(prefix="daedalus-tests-")
os.environ["DOCKER_HOST"] = "unix:///nonexistent/docker.sock"  # Docker tests start their own.
atexit.register(shutil.rmtree, os.environ["DAEDALUS_HOME"], ignore_errors=True)

os.environ["DAEDALUS_DATABASE_URL"] = os.environ["DAEDALUS_REDIS_URL"] = ""
if os.environ.get("TEST_DATABASE") == "postgres":
    from tests.support.services import shared_postgres

    os.environ["DAEDALUS_DATABASE_URL"] = shared_postgres().url("postgres")

from daedalus_site.settings import *  # noqa: E402, F403

if not os.environ["DAEDALUS_DATABASE_URL"]:
    DATABASES["default"]["TEST"] = {"NAME": str(DAEDALUS_HOME / "test.sqlite3")}  # noqa: F405
    # Only a power cut could tell. Tests of real processes keep the real setting.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"  # noqa: F405
HUNK_CHECK_SECONDS = 0  # It would run each change's tests several times more.
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
