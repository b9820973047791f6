"""Times the review page on large diffs, in the server and in Chromium, each beside a baseline.

    .venv/bin/python -m benchmarks.review [--rounds 7]

A real installation runs a task to its gate for each diff. The server's baseline is Pygments alone,
making HTML of the same lines. The browser's is the same page with a diff of two lines. Browser
time runs from the answer's last byte to the first frame drawn after the load.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from tests.support.model_server import ModelServer
from tests.support.programs import require
from tests.support.repositories import make_repository
from tests.support.server import PASSWORD, Server
from tests.support.team import Team, item, run

FUNCTION = "def scale_{0}(value, factor={0}):\n    return value * factor + len('unit {0}')\n"
# Files, and functions in each.
DIFFS = {"2 lines": (1, 1), "5,000 lines": (10, 250), "9.8 MB": (40, 3000)}
AFTER_A_FRAME = """async () => {
    await new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)));
    const [{ requestStart, responseEnd }] = performance.getEntriesByType("navigation");
    return [responseEnd - requestStart, performance.now() - responseEnd];
}"""


def writing(files: int, functions: int) -> Team:
    source = f"''.join(map({FUNCTION!r}.format, range({functions})))"
    script = f"for n in range({files}): open(f'part_{{n}}.py', 'w').write({source})"
    return Team([item("Add parts", run(f"python3 - <<'END'\n{script}\nEND"))])


def median_ms(deed: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        deed()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def loading(page: Page, url: str, rounds: int) -> tuple[float, float, float]:
    """The server's time for the first visit and for later ones, and the browser's."""
    times = []
    for _ in range(1 + rounds):
        page.goto(url)
        times.append(page.evaluate(AFTER_A_FRAME))
    server, browser = zip(*times, strict=True)
    return server[0], statistics.median(server[1:]), statistics.median(browser)


def open_an_editor(page: Page) -> None:
    page.evaluate("""async () => {
        document.querySelector(".line-editor [data-do=cancel]")?.click();
        [...document.querySelectorAll(".row.added > span")].at(-1).click();
        await new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)));
    }""")


def load_a_file(page: Page) -> None:
    missing = page.locator(".more").count()
    page.locator(".more a").first.dispatch_event("click")
    page.locator(".more").nth(missing - 1).wait_for(state="detached")


def measure(page: Page, server: Server, model: ModelServer, rounds: int) -> None:
    api = server.add_user()
    server.start(workers=1)
    page.goto(f"{server.url}/login/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{server.url}/")

    source = "".join(map(FUNCTION.format, range(2500)))
    alone = median_ms(partial(highlight, source, PythonLexer(), HtmlFormatter()), rounds)
    print(f"Pygments alone on 5,000 lines: {alone:.0f} ms")
    for name, shape in DIFFS.items():
        model.script = writing(*shape)
        task = api.submit("Add parts")
        approval = api.settle(task)["pending_approval"]
        size = len(api.http.get(f"/api/v1/approvals/{approval['id']}/diff/").content)
        served, again, drawn = loading(page, f"{server.url}/tasks/{task}/", rounds)
        editor = median_ms(partial(open_an_editor, page), rounds)
        print(
            f"{name} ({size:,} bytes): server {served:.0f} ms ({served / alone:.1f} x Pygments), "
            f"again {again:.0f} ms, browser {drawn:.0f} ms, opening a comment {editor:.0f} ms"
        )
    print(f"One more file of 6,000 lines: {median_ms(partial(load_a_file, page), rounds):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer(writing(1, 1)) as model,
        sync_playwright() as playwright,
    ):
        target = {"TARGET_REPO_PATH": make_repository(Path(folder, "calc"))}
        browser = playwright.chromium.launch(executable_path=require("chromium"))
        with Server(folder, model.environment() | target) as server:
            measure(browser.new_page(), server, model, rounds)


if __name__ == "__main__":
    main()
