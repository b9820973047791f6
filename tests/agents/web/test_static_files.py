import re
from pathlib import Path
from urllib.parse import urljoin

from django.contrib.staticfiles import finders

ROOT = Path(__file__).parents[3]


def test_every_import_of_a_script_names_a_file_that_is_served():
    folders = [ROOT / "static", ROOT / "research/static", *ROOT.glob("agents/features/*/static")]
    imported = {
        urljoin(f"/{script.relative_to(folder)}", target).lstrip("/")
        for folder in folders
        for script in folder.rglob("*.js")
        for target in re.findall(r'(?:from|import) "(\.[^"]+)"', script.read_text())
    }

    assert "daedalus/live.js" in imported
    assert [path for path in imported if not finders.find(path)] == []


def test_every_imported_name_is_exported():
    missing = [
        (script.name, name)
        for script in (ROOT / "static").rglob("*.js")
        for names, target in re.findall(r'import {([^}]+)} from "(\.[^"]+)"', script.read_text())
        for name in re.findall(r"\w+", names)
        if not re.search(rf"export [a-z ]+ {name}\b", (script.parent / target).read_text())
    ]

    assert missing == []
