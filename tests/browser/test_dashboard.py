import re

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.support.long_timeline import add_lines
from tests.support.model_server import call, calls
from tests.support.receivers import WebhookReceiver
from tests.support.team import Team, item, write
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_person_watches_a_task_and_is_told_when_it_needs_them(page, visit, running):
    with WebhookReceiver() as hook:
        visit("/notifications/")
        page.get_by_label("Address").fill(hook.url)
        page.get_by_role("button", name="Add the webhook").click()
        expect(page.locator("#signing-secret")).to_be_visible()
        unsaved = page.get_by_label("Only tasks that I submitted")
        unsaved.check()
        page.get_by_role("button", name="Send a test").click()
        expect(page.locator(".badge")).to_have_text("Sent")
        expect(unsaved).to_be_checked()
        assert_accessible(page)

        held = f"echo '{MARKUP}'; until [ -e go ]; do sleep 0.1; done; rm go"
        work = calls(
            *[call("read_file", path="calc.py", offset=n) for n in (1, 2)],
            write("minus.py", "MINUS = 1\n"),
            call("run_command", command=held),
        )
        running.model.script = Team([item("Add subtract", work)])
        page.goto(running.url)
        page.get_by_label("What should the agents do?").fill("Add subtract")
        page.keyboard.press("Control+Enter")
        expect(page.locator("#output pre")).to_have_text(MARKUP)
        expect(page.locator("#progress")).to_contain_text("Coder 1 is writing item 1 of 1")
        fold = page.locator(".fold", has_text="3 tool calls")
        expect(fold.locator(".event").first).to_be_hidden()
        fold.locator("summary").first.click()
        expect(fold.locator(".event").first).to_contain_text("read_file")
        assert_accessible(page)
        assert not page.title().startswith("(")

        next(running.home.glob("workspaces/tasks/**/minus.py")).with_name("go").touch()
        expect(page).to_have_title(re.compile(r"^\(1\) Waiting for approval"))
        expect(page.locator("#output")).to_be_hidden()
        expect(
            page.locator(".fold", has_text="4 tool calls").locator(".event").first
        ).to_be_visible()
        wait_until(lambda: len(hook.received) >= 2, "the notification")
        assert "needs approval" in hook.received[1].json["text"]

    page.goto(running.url)
    page.get_by_label("What should the agents do?").fill("Half a task")
    page.get_by_label("Search").fill("multiply")
    expect(page.get_by_text("No task matches")).to_be_visible()
    page.get_by_label("Search").fill("subtract")
    expect(page.locator(".tasks > li")).to_have_count(1)
    expect(page.get_by_label("What should the agents do?")).to_have_value("Half a task")
    assert_accessible(page)

    page.get_by_role("link", name="Insights").click()
    expect(page.locator(".headlines")).to_contain_text("Spend unknown")
    expect(page.locator(".top [aria-current]")).to_have_text("Insights")
    assert_accessible(page)
    page.set_viewport_size({"width": 375, "height": 667})
    for path in ("/insights/", "/notifications/"):
        page.goto(running.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path


def test_a_long_timeline_is_read_backwards_without_a_hole(page, visit, running):
    task = running.api.submit("Add subtract")
    running.api.settle(task)
    visit(f"/tasks/{task}/")
    expect(page.locator("#connection")).to_have_text("Live")

    def seqs():
        return page.locator(".event").evaluate_all("lines => lines.map(l => +l.dataset.seq)")

    last = add_lines(running, task, 500)
    expect(page.locator(f'[data-seq="{last}"]')).to_be_attached()
    assert seqs() == list(range(last - 299, last + 1))
    page.get_by_role("link", name="Show earlier lines").click()
    expect(page.locator("#earlier")).to_be_hidden()
    assert seqs() == list(range(1, last + 1))


def test_the_workers_page_keeps_itself_current(page, visit, running):
    page.clock.install()
    visit("/")
    page.get_by_role("link", name="Workers").click()
    expect(page.locator("#health")).to_contain_text("of 1")
    page.wait_for_load_state()

    running.query(
        "INSERT INTO agents_worker (host, pid, version, workspace_directory, slots, is_draining, "
        "memory_bytes, free_disk_bytes, started, seen) SELECT %s, pid, version, '', slots, "
        "is_draining, 0, 0, started, datetime(seen, '-1 minute') FROM agents_worker",
        MARKUP,
    )
    page.clock.fast_forward(5000)

    expect(page.locator(".card", has_text=MARKUP).locator(".badge")).to_have_text("Silent")
    assert_accessible(page)
