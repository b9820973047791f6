import json

import pytest

from agents.adapters.context.pins import Pin
from agents.adapters.sandbox.versions import Found, on_host, pinned_image

PYTHON = {"app.py": "", "pyproject.toml": '[project]\nname = "a"\nrequires-python = ">=3.13"'}


def node(engine):
    return {"a.js": "", "package.json": json.dumps({"engines": {"node": engine}})}


@pytest.mark.parametrize(
    ("files", "source", "image"),
    [
        (PYTHON, "pyproject.toml", "python:3.13"),
        (PYTHON | {".python-version": "# ours\r\n3.10.4\r\n"}, ".python-version", "python:3.10"),
        (PYTHON | {".python-version": "system"}, "pyproject.toml", "python:3.13"),
        (PYTHON | {".tool-versions": "ruby 3.3\npython 3.9.1"}, ".tool-versions", "python:3.9"),
        (node(">=12") | {".nvmrc": "lts/iron"}, ".nvmrc", "node:20"),
        (node(">=12") | {".node-version": "v18.1.0"}, ".node-version", "node:18"),
        (node(">=12") | {".tool-versions": "nodejs 24.1.0"}, ".tool-versions", "node:24"),
        (node(">= 12.0.0"), "package.json", "node:22"),
        (node("^18.19 || 20.x"), "package.json", "node:20"),
        (node(">22"), "package.json", "node:24"),
        (node("14 - 18"), "package.json", "node:18"),
    ],
)
def test_a_pin_chooses_the_image(inspect, files, source, image):
    [pin] = inspect(files).pins
    default = {"python": "python:3.12-bookworm", "node": "node:22-bookworm"}[pin.tool]
    assert (pin.source, pinned_image(default, [pin])) == (source, f"{image}-bookworm")


@pytest.mark.parametrize("engine", ["*", "newest", 3, ""])
def test_what_names_no_version_is_no_pin(inspect, engine):
    assert inspect(node(engine)).pins == []


def test_the_host_gives_the_pinned_release_or_else_one_of_its_series(tmp_path, monkeypatch):
    monkeypatch.setenv("NVM_DIR", str(tmp_path))
    programs = {}
    for version in ("7.1.0", "7.2.0"):
        program = programs[version] = tmp_path / f"versions/node/v{version}/bin/node"
        program.parent.mkdir(parents=True)
        program.write_text(f"#!/bin/sh\necho v{version}\n")
        program.chmod(0o755)

    def found(wanted):
        return on_host(Pin("node", wanted, [f"=={wanted[0]}.*"], ".nvmrc"))

    assert found("7.1.0") == Found("7.1.0", str(programs["7.1.0"]))
    assert found("7.9.0").version in programs
    assert found("5").program == ""
