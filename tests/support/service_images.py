"""Stands in for the official images of the known servers, with this machine's real programs.

As in those images, the server's and the client's programs are on the image's PATH.
"""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from agents.adapters.sandbox.engine import engine, find
from agents.adapters.sandbox.services.programs import image_of, on_host
from agents.adapters.servers.declared import Service
from tests.support.engine import image_files

_IMAGE = "daedalus-tests:servers"
_PROGRAMS = """
    redis-server redis-cli mariadbd mariadb mariadb-install-db my_print_defaults resolveip
    sed dirname basename expr tail cut uname hostname locale
"""
_DATA = """
    usr/share/postgresql usr/share/mysql usr/share/mariadb usr/share/zoneinfo usr/lib/locale/C.*
"""


def with_servers(profile):
    """Under Docker, the profile gets an image that has the servers' clients."""
    if profile.backend != "docker":
        return profile
    if not find(engine().inspect_image, _IMAGE):
        postgres = Path(on_host(Service("postgres")).folder)
        programs = [postgres / name for name in ("initdb", "postgres", "pg_isready", "psql")]
        programs += (postgres.parent / "lib" / name for name in ("plpgsql.so", "dict_snowball.so"))
        programs += filter(
            None, (shutil.which(n, path="/usr/bin:/usr/sbin") for n in _PROGRAMS.split())
        )
        files = ["tar", "-cC", "/", *image_files(programs, _DATA)]
        with subprocess.Popen(files, stdout=subprocess.PIPE) as tar:
            path = f"ENV PATH={postgres}:/usr/local/bin:/usr/bin:/usr/sbin"
            command = ["docker", "import", "--change", path, "-", _IMAGE]
            subprocess.run(command, stdin=tar.stdout, capture_output=True, check=True)
    for name in ("postgres", "redis", "mariadb"):
        engine().tag(_IMAGE, *image_of(Service(name)).split(":"))
    return replace(profile, image=_IMAGE)
