import re

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.support.branches import BRANCH, WRONG, commit_on, reviewer
from tests.support.fabrications import COUNT_LINES
from tests.support.model_server import calls
from tests.support.repositories import git
from tests.support.server import PASSWORD
from tests.support.team import MULTIPLY, SUBTRACT, Team, item, one_item, write
from tests.support.waiting import wait_until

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
    expect(page.locator("#panel")).to_contain_text("went to a maintainer")

    page.goto(f"{running.url}/admin/agents/fabricationversion/")
    page.get_by_role("link", name="count_lines, version 1").click()
    page.get_by_label("Try it on these arguments").fill('{"path": "calc.py"}')
    page.get_by_label("Comment").fill("Looks useful.")
    page.get_by_role("button", name="Try it").click()
    expect(page.locator("#trials pre")).to_contain_text(" lines")
    expect(page.get_by_label("Comment")).to_have_value("Looks useful.")
    assert_accessible(page)
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_role("button", name="Retire")).to_be_visible()

    page.goto(f"{running.url}/fabrications/")
    expect(page.locator(".tools .badge")).to_have_text("Approved")
    assert_accessible(page)


def test_a_function_that_a_test_runs_without_asserting_anything_is_marked_unchecked(
    page, visit, running
):
    tests = (
        "import unittest\n\nimport more\n\n\nclass Test(unittest.TestCase):\n"
        "    def test_subtract(self):\n        self.assertEqual(more.subtract(3, 1), 2)\n\n"
        "    def test_multiply(self):\n        more.multiply(2, 3)\n"
    )
    change = calls(write("more.py", f"{SUBTRACT}\n\n{MULTIPLY}"), write("test_more.py", tests))
    running.model.script = Team([item("Add more", change, write("NOTES.md", "More.\n"))])
    [repository] = running.api.get("/api/v1/repositories/")["results"]
    address = f"/api/v1/repositories/{repository['id']}/"
    running.api.http.patch(address, json={"hunk_check_seconds": 600}).raise_for_status()
    # As if another host had taken the marking, so that the page shows it before its verdicts.
    running.query(
        "CREATE TRIGGER held AFTER INSERT ON agents_marking "
        "BEGIN UPDATE agents_marking SET owner = 'elsewhere' WHERE id = NEW.id; END"
    )
    task = running.api.submit()
    visit(f"/tasks/{task}/")
    marks, comment = page.locator(".file .mark"), page.get_by_label("Comment", exact=True)
    expect(marks).to_have_text(["Pending.", "Pending."])
    expect(button(page, "Approve")).to_be_enabled()
    comment.fill("Thank you.")
    running.query("DROP TRIGGER held")
    running.query("UPDATE agents_marking SET owner = ''")
    running.api.submit("status")  # Any task's news wakes the pool.

    verdicts = [re.compile("^Checked by test_subtract"), re.compile("^Unchecked")]
    expect(marks).to_have_text(verdicts, timeout=200_000)  # Its runs yield to all other work.
    running.api.http.patch(address, json={"hunk_check_seconds": 0}).raise_for_status()
    unchecked = page.locator('.row[data-verdict="unchecked"] code')
    expect(unchecked).to_have_text(MULTIPLY.splitlines())
    expect(page.locator("#marks-summary")).to_contain_text("1 of 2")
    expect(comment).to_be_focused()
    expect(comment).to_have_value("Thank you.")
    assert_accessible(page)
    page.keyboard.press("Escape")
    page.keyboard.press("u")
    expect(marks.last).to_be_focused()
    expect(marks.last).to_be_in_viewport()
    page.keyboard.press("s")
    expect(page.locator(".diff.split .mark")).to_have_count(2)

    button(page, "Ask for tests").click()
    told = ("Thank you.\n\nNo test fails", "- more.py:5-6: No test fails with multiply emptied.")
    wait_until(
        lambda: any(all(each in asked.text for each in told) for asked in running.model.requests),
        "the coder to be asked for tests",
    )
    running.api.settle(task)


def test_a_branchs_findings_stand_on_their_lines_and_one_click_starts_a_task(page, visit, running):
    commit_on(running.repository, WRONG)
    visit("/")
    running.model.script = reviewer
    page.get_by_label("Only review").fill(BRANCH)
    button(page, "Send").click()
    finding = page.locator(".thread .line-comment", has_text="This adds.")
    expect(finding).to_be_visible()
    expect(page.locator(".row:has(+ .thread:has-text('This adds.'))")).to_contain_text("a + b")
    expect(page.locator("#phase")).to_have_text("A check is red")
    assert_accessible(page)

    running.model.script = one_item()
    finding.get_by_role("button", name="Start a task for this finding").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"Address a finding on {BRANCH}")
    running.api.post(f"/api/v1/tasks/{page.url.split('/')[-2]}/stop/")


def test_every_form_keeps_its_draft_for_its_user_until_it_is_accepted(page, visit, running):
    key = "sk-made-up-0123456789abcdef"

    def stored():
        return page.evaluate("JSON.stringify({...localStorage, theme: undefined})")  # The admin's.

    visit("/settings/")
    page.get_by_label("API key").fill("sk-made-up")
    page.locator("[name=base_url]").fill("https://me:made-up@models.invalid/")
    page.locator("[name=model]").fill(key)  # In the wrong box.
    page.locator("[name=repository]").fill("/half/a/path")
    page.reload()
    expect(page.locator("[name=repository]")).to_have_value("/half/a/path")
    assert "made-up" not in stored()
    button(page, "Discard it").click()
    expect(page.locator("[name=repository]")).to_have_value("")

    page.goto(f"{running.url}/admin/agents/mcpserver/add/")
    page.get_by_label("URL").fill("https://tools.invalid/made-up/mcp")
    page.get_by_label("Header").fill("X-API-Key: made-up")
    page.goto(running.url)
    box = page.get_by_label("What should the agents do?")
    box.fill(f"Use {key} at https://me:made-up@models.invalid/")
    assert "made-up" not in stored()
    page.reload()
    expect(box).to_have_value("Use [secret] at https://me:[secret]@models.invalid/")

    box.fill("Add subtract")
    page.get_by_label("Show me the plan first").check()
    page.context.clear_cookies()
    running.add_user("colleague", "developer")
    visit("/", "colleague")
    page.wait_for_load_state()
    expect(box).to_have_value("")
    page.go_back()
    page.go_back()  # Past signing in, to the page that the first user typed in.
    page.wait_for_load_state()
    expect(box).to_have_value("")
    visit("/")
    expect(box).to_have_value("Add subtract")
    button(page, "Send").click()

    page.get_by_role("link", name="Edit, reorder").click()
    page.get_by_label("What to do").fill("Add minus")
    button(page, "Add an item").click()
    page.get_by_label("What to do").last.fill("Add times")
    button(page, "Move up").last.click()
    expect(page.get_by_label("What to do").first).to_have_value("Add times")
    page.get_by_label("Done when").first.fill("It multiplies.")
    page.get_by_role("link", name="Daedalus").click()
    expect(box).to_have_value("")
    page.go_back()
    expect(page.get_by_label("What to do").last).to_have_value("Add minus")
    expect(page.get_by_label("Done when").first).to_have_value("It multiplies.")
    assert_accessible(page)
    button(page, "Discard the edits").click()

    page.get_by_label("Comment", exact=True).fill("Half a comment")
    button(page, "Stop").click()
    expect(page.locator(".left-over")).to_contain_text("Half a comment")
    button(page, "Resume").click()
    expect(page.get_by_label("Comment", exact=True)).to_have_value("Half a comment")
    expect(page.locator(".left-over")).to_be_hidden()
    button(page, "Reject").click()
    expect(page.locator("#phase")).to_have_text("Stopped")
    page.wait_for_load_state()
    assert stored() == "{}"
