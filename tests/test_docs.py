"""The manual agrees with itself and with the product."""

import os
import re
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

from daedalus_site.cli import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [
    *(ROOT / name for name in ("README.md", "AGENTS.md", "CHANGELOG.md")),
    *sorted(ROOT.glob("docs/*.md")),
]
EXAMPLE = dict(re.findall(r"^#([A-Z0-9_]+)=(.*)", (ROOT / ".env.example").read_text(), re.M))

_PRINT_SETTINGS = """
from daedalus_site import settings
print({k: v for k, v in vars(settings).items() if k.isupper() and not callable(v)})
"""


def links_in(page):
    inline = (child for token in parsed(page) for child in token.children or ())
    targets = (child.attrs.get("href") or child.attrs.get("src") for child in inline)
    return [target for target in targets if target and "://" not in target]


def anchors_in(page):
    tokens = parsed(page)
    titles = (
        tokens[at + 1].content for at, each in enumerate(tokens) if each.type == "heading_open"
    )
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def is_broken(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or (anchor and anchor not in anchors_in(target))


def test_every_link_leads_to_a_file_and_a_heading():
    links = [(page, link) for page in PAGES for link in links_in(page)]
    assert [(page.name, link) for page, link in links if is_broken(link, page)] == []


def test_every_page_and_heading_that_the_source_names_exists():
    """Tests are left out, because their sample repositories have docs of their own."""
    folders = ("agents", "benchmarks", "checkpoints", "daedalus_site", "research", "templates")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*")]
    files = [file for file in files if file.suffix in (".py", ".html", ".js", ".txt")]
    files += [*ROOT.glob("deploy/*"), *ROOT.glob("tests/smoke/*.py")]
    files += [ROOT / name for name in (".env.example", "Dockerfile", "Makefile", "compose.yaml")]
    named = [
        (str(file.relative_to(ROOT)), link)
        for file in files
        for link in re.findall(r"\bdocs/[a-z-]+\.md(?:#[\w-]+)?", file.read_text())
    ]
    assert named
    assert [(name, link) for name, link in named if is_broken(link, ROOT / "README.md")] == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links_in(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) - linked == set()


def test_every_command_is_described():
    table = (ROOT / "docs/commands.md").read_text()
    assert [name for name in COMMANDS if not re.search(rf"`(daedalus )?{name}\b", table)] == []


def test_the_example_file_and_the_settings_page_name_the_same_settings():
    rows = re.findall(r"^\| (`[A-Z].*?) \|", (ROOT / "docs/settings.md").read_text(), re.M)
    described = {name for row in rows for name in re.findall(r"`([A-Z0-9_]+)`", row)}
    assert described - {"DOCKER_HOST"} == set(EXAMPLE)
    source = "".join(file.read_text() for file in ROOT.glob("daedalus_site/*.py"))
    assert set(re.findall(r'values(?:, |\.get\()"([A-Z_]+)"', source)) <= described


def test_the_example_file_shows_the_real_defaults(tmp_path):
    def settings():
        environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-c", _PRINT_SETTINGS]
        printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
        return re.sub(r"0x[0-9a-f]+", "", printed)

    defaults = settings()
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in EXAMPLE.items()))
    assert settings() == defaults


def test_every_source_path_that_the_docs_name_exists():
    pages = [ROOT / "README.md", ROOT / "AGENTS.md", *ROOT.glob("docs/*.md")]
    pattern = r"`((?:agents|benchmarks|checkpoints|daedalus_site|research)/[\w/.]*)`"
    paths = {path for page in pages for path in re.findall(pattern, page.read_text())}

    assert "agents/flow/table.py" in paths
    assert [path for path in sorted(paths) if not (ROOT / path).exists()] == []
