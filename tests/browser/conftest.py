import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.model_server import ModelServer
from tests.support.programs import require
from tests.support.repositories import make_repository
from tests.support.server import PASSWORD, Server
from tests.support.team import one_item

PATIENCE_MS = 90_000


# By module: while Playwright runs, its event loop makes Django refuse all queries in this thread.
@pytest.fixture(scope="module")
def browser():
    # The first is Chromium without its windows, and takes half the CPU time.
    program = require("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Fails its test on any console error, which is also where the CSP complains."""
    # A pulsing badge would be drawn without end, and with no GPU.
    page = browser.new_page(viewport={"width": 1280, "height": 720}, reduced_motion="reduce")
    page.set_default_timeout(PATIENCE_MS)  # A click may wait for a task as long as an assertion.
    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    page.close()
    assert errors == []


@pytest.fixture(scope="module")
def running(browser, tmp_path_factory):
    """One installation for a whole module, since starting it is most of a test's time."""
    directory = tmp_path_factory.mktemp("running")
    repository = make_repository(directory / "calc")
    with (
        ModelServer(one_item()) as model,
        Server(directory, model.environment() | {"TARGET_REPO_PATH": repository}) as server,
    ):
        server.model, server.repository, server.api = model, repository, server.add_user()
        server.cookies = {}
        yield server.start(workers=1)


@pytest.fixture
def visit(page, running):
    """Opens a path, signing in by keyboard alone unless an earlier test has."""
    running.model.script = one_item()

    def visit(path, user="admin"):
        if user in running.cookies:  # Checking a password takes a second.
            page.context.add_cookies(running.cookies[user])
            page.goto(running.url + path)
            return
        page.goto(f"{running.url}/login/?next={path}")
        page.get_by_label("Username").fill(user)
        page.keyboard.press("Tab")
        page.keyboard.insert_text(PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(running.url + path)
        running.cookies[user] = page.context.cookies()

    return visit
