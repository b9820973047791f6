import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.support.fabrications import COUNT_LINES
from tests.support.model_server import calls
from tests.support.repositories import git
from tests.support.server import PASSWORD
from tests.support.team import SUBTRACT, Team, item, write

pytestmark = pytest.mark.slow

MESSAGE = "Add subtraction\n\nWith the names that the review asked for."
RENAMED = "def subtract(whole, part):\n    return whole - part\n"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_from_submission_through_a_line_comment_and_rework_to_approval_in_the_admin(
    browser, page, visit, running
):
    api = running.add_user("developer", "developer")
    running.add_user("maintainer", "maintainer")
    visit("/admin/agents/commitreview/", "maintainer")
    expect(page.get_by_text("Nothing here yet")).to_be_visible()
    first = calls(write("subtract.py", SUBTRACT), write("NOTES.md", "Subtraction is new.\n"))
    running.model.script = Team([item("Add subtract", first, write("subtract.py", RENAMED))])

    developer = browser.new_page(reduced_motion="reduce")
    developer.goto(f"{running.url}/login/")
    developer.get_by_label("Username").fill("developer")
    developer.get_by_label("Password").fill(PASSWORD)
    developer.keyboard.press("Enter")
    developer.get_by_label("What should the agents do?").fill("Add subtract")
    developer.wait_for_load_state()  # Until then, no script listens for keys.
    developer.keyboard.press("Control+Enter")
    developer.wait_for_url("**/tasks/*/")
    task = int(developer.url.split("/")[-2])

    # The queue fills by itself.
    waiting = page.locator("#queue").get_by_role("link", name="Add subtract")
    expect(waiting).to_be_visible()
    assert_accessible(page)
    waiting.click()
    for answer in ("What changed in", "What proves it", "What is risky", "Commits to feature/"):
        expect(page.locator(".review").get_by_text(answer)).to_be_in_viewport(ratio=1)
    expect(button(page, "Approve")).to_be_in_viewport(ratio=1)

    # No key decides, and none is a shortcut while typing.
    page.wait_for_load_state()
    page.keyboard.type("a\n?")
    expect(page.get_by_role("dialog")).to_contain_text("Next and previous file")
    page.keyboard.press("Escape")
    page.keyboard.type("jv")
    expect(page.get_by_label("Viewed NOTES.md")).to_be_checked()
    page.keyboard.type("n")
    page.keyboard.press("ArrowDown")
    page.keyboard.type("cSay which is which?")
    draft = page.get_by_label("Draft on new line 2 of subtract.py")

    # What is typed outlives another layout and a reload, and a decision waits for it.
    page.get_by_role("link", name="Split").click()
    expect(page.locator(".diff.split")).to_be_visible()
    page.reload()
    expect(page.locator(".diff.split")).to_be_visible()
    button(page, "Request changes").click()
    expect(page.get_by_text("Save or cancel this comment")).to_be_visible()
    expect(draft).to_have_value("Say which is which?")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".thread .line-comment")).to_contain_text("Say which is which?")
    page.locator(".thread").get_by_role("button", name="Edit").click()
    draft.fill("Name the operands.")
    assert_accessible(page)
    button(page, "Save the draft").click()
    expect(page.locator(".thread .line-comment")).to_contain_text("Name the operands.")

    # Meanwhile the developer has begun a comment of their own.
    developer.locator(".row.added", has_text="def subtract").locator("> span").nth(1).click()
    developer.keyboard.type("Half a thought")
    button(page, "Request changes").click()
    expect(page.locator(".decision")).to_contain_text("Changes requested by maintainer")
    expect(page.locator(".log")).to_contain_text("Approval needed")
    second = api.settle(task)["pending_approval"]
    expect(page.locator("#task-phase")).to_have_text("Waiting for approval")
    told = "subtract.py, line 2 of the new version:\n  >     return a - b\n  Name the operands."
    assert any(told in request.text for request in running.model.requests)
    button(developer, "Show what is current").click()
    expect(developer.locator(".left-over")).to_contain_text("subtract.py:1: Half a thought")
    expect(developer.locator(".remarks")).to_contain_text("Name the operands.")

    page.locator(".breadcrumbs").get_by_role("link", name="Commits to review").click()
    waiting.click()
    expect(page.get_by_label("Viewed NOTES.md")).to_be_checked()
    page.wait_for_load_state()
    page.keyboard.type("i")
    expect(page.locator(".file > summary .path")).to_have_text(["subtract.py"])
    expect(page.locator(".row.removed code")).to_have_text(SUBTRACT.splitlines())
    expect(page.locator(".thread .line-comment")).to_contain_text("Name the operands.")
    page.keyboard.type("e")
    page.get_by_label("Commit message").fill(MESSAGE)
    expect(page.locator(".commit-message")).to_have_text(MESSAGE)
    page.emulate_media(color_scheme="dark")
    assert_accessible(page)
    page.keyboard.press("Escape")
    page.keyboard.press("Shift+A")
    page.keyboard.press("Enter")
    expect(page.locator(".decision")).to_contain_text("Approved by maintainer")

    expect(developer.locator("#phase")).to_have_text("Ready for PR")
    developer.close()
    branch = api.status(task)["branch"]
    assert git(running.repository, "rev-parse", f"{branch}^{{tree}}") == second["tree"]
    message = git(running.repository, "log", "-1", "--format=%B", branch)
    assert message.startswith(f"{MESSAGE}\n\nDaedalus-Task: {task}\nApproved-by: maintainer\n")
    running.command("verify", branch, "--repo", running.repository)


def test_a_tool_is_written_tried_and_approved(page, visit, running):
    visit("/fabrications/write/")
    for field in ("name", "description", "source", "tests"):
        page.get_by_label(field.capitalize(), exact=True).fill(COUNT_LINES[field])
    assert_accessible(page)
    page.get_by_role("button", name="Prove and propose").click()
    expect(page.locator("#panel")).to_contain_text("awaits a maintainer")

    page.goto(f"{running.url}/admin/agents/fabricationversion/")
    page.get_by_role("link", name="count_lines, version 1").click()
    page.get_by_label("Try it on these arguments").fill('{"path": "calc.py"}')
    page.get_by_role("button", name="Try it").click()
    expect(page.locator("#trials pre")).to_contain_text(" lines")
    assert_accessible(page)
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_role("button", name="Retire")).to_be_visible()

    page.goto(f"{running.url}/fabrications/")
    expect(page.locator(".tools .badge")).to_have_text("Approved")
    assert_accessible(page)
