import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.support.repositories import git, trees_on
from tests.support.team import Team, item, write

pytestmark = pytest.mark.slow

NAMES = ("subtract", "multiply", "divide", "negate")


def test_a_task_of_four_items_takes_one_visit_and_one_click(page, visit, running):
    running.model.script = Team(
        [item(f"Add {name}", write(f"{name}.py", f"def {name}():\n    pass\n")) for name in NAMES]
    )
    task = running.api.submit()
    visit(f"/tasks/{task}/")

    # The stack grows by itself, while the first change stays open.
    approve_all = page.get_by_role("button", name="Approve all 4")
    expect(approve_all).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("Each builds on the one before.")).to_be_visible()
    expect(page.locator(".review h2")).to_have_text("Add subtract")
    trees = [each["tree"] for each in running.api.status(task)["stack"]]
    assert_accessible(page)
    page.keyboard.press("]")
    expect(page.locator(".review h2")).to_have_text("Add multiply")
    expect(page.locator(".review .file")).to_have_count(1)
    expect(page.get_by_role("button", name="Approve this and all before it")).to_be_visible()
    page.set_viewport_size({"width": 375, "height": 720})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    approve_all.click()

    expect(page.get_by_role("heading", name="Ready for PR").first).to_be_visible()
    assert trees_on(running.repository, running.api.status(task)["branch"]) == trees
    lines = """cells => cells.map(cell => {
        const text = document.createRange();
        text.selectNodeContents(cell);
        return text.getClientRects().length;
    })"""
    assert set(page.locator(".by-role td").evaluate_all(lines)) == {1}  # No figure is broken.


def test_what_is_typed_in_one_change_stays_with_that_change(page, visit, running):
    running.model.script = Team(
        [item(f"Add {name}", write(f"{name}.py", "x = 1\n")) for name in NAMES[:2]]
    )
    task = running.api.submit()
    visit(f"/tasks/{task}/")
    message, title = page.get_by_label("Commit message"), page.locator(".review h2")
    page.get_by_role("link", name="All as one diff").click()
    expect(page.get_by_role("region", name="All changes as one diff")).to_be_visible()
    for name in NAMES[:2]:
        page.wait_for_load_state()
        page.keyboard.press("]")
        expect(title).to_have_text(f"Add {name}")
    page.wait_for_load_state()
    page.keyboard.press("e")
    message.fill("feat: only the second")

    page.locator("#changes").get_by_role("link", name="Add subtract").click()
    expect(title).to_have_text("Add subtract")
    page.wait_for_load_state()
    expect(message).not_to_have_value("feat: only the second")
    expect(page.locator(".left-over")).to_be_hidden()
    expect(page.get_by_text("Each builds on the one before.")).to_be_visible()
    page.get_by_role("button", name="Approve all 2").click()
    page.locator("#unsent-elsewhere").get_by_role("link", name="Add multiply").click()

    expect(message).to_have_value("feat: only the second")
    page.get_by_role("button", name="Approve all 2").click()
    expect(page.locator("#phase")).to_have_text("Ready for PR")
    branch = running.api.status(task)["branch"]
    second, first = git(running.repository, "log", "-2", "--format=%s", branch).splitlines()
    assert second == "feat: only the second" != first
