import json

import pytest


def monorepo(build="vite build"):
    return {
        "api/pyproject.toml": '[project]\nname = "api"',
        "api/test_api.py": "def test_api(): ...",
        "web/package.json": json.dumps({"scripts": {"build": build, "test": "vitest run"}}),
        "web/main.test.ts": "",
        "web/main.ts": "import schema from '../api/openapi.json'",
        "web/src/page.ts": "import {a} from '../main'",
    }


def test_a_front_end_ignores_only_the_back_ends_sources(inspect):
    [build] = inspect(monorepo()).builds
    paths = ["api/views.py", "api/openapi.json", "api/page.html", "web/tool.py", "web/main.ts"]
    assert list(filter(build.ignores, paths)) == ["api/views.py"]


@pytest.mark.parametrize(
    "files",
    [
        monorepo("python ../api/schema && vite build"),
        monorepo("./generate.sh && vite build"),
        monorepo("node ../tools/client.js && vite build"),
        monorepo() | {"web/vite.config.ts": "import client from '../tools/client'"},
        monorepo() | {"web/main.ts": "import source from '../api/views.py?raw'"},
        monorepo() | {"web/tailwind.config.js": "export default {content: ['../api/**/*']}"},
        monorepo() | {"web/vite.config.ts": "import {execSync} from 'node:child_process'"},
        {name.removeprefix("web/"): text for name, text in monorepo().items()},
    ],
)
def test_one_that_may_read_them_ignores_nothing(inspect, files):
    [build] = inspect(files).builds
    assert not build.ignores("api/views.py")
