import subprocess
import sys

import pytest

HELP = """
import sys
from daedalus_site.cli import main

sys.argv = ["daedalus", "--help"]
main()
"""

WEB = """
import daedalus_site.asgi
from django.core.management import load_command_class
from django.urls import reverse

load_command_class("agents", "web")
reverse("home")  # Loads every view.
"""


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [(HELP, {"django"}), (WEB, {"openai", "redis"})],
    ids=["help", "web process"],
)
def test_starting_loads_no_heavy_library(program, unwanted, tmp_path):
    (tmp_path / ".env").write_text("WEB_PORT=8123\n", "utf-16")
    done = subprocess.run(
        [sys.executable, "-c", f"{program}\nimport sys; print(*sys.modules, file=sys.stderr)"],
        cwd=tmp_path,
        env={"DAEDALUS_HOME": tmp_path, "DJANGO_SETTINGS_MODULE": "daedalus_site.settings"},
        capture_output=True,
        text=True,
    )
    loaded = set(done.stderr.split())
    assert done.returncode == 0 and "daedalus_site" in loaded, done.stderr
    assert not loaded & {"litellm", "datasets", "bs4", *unwanted}
