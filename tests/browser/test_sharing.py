import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.support.repositories import commit_files, git
from tests.support.team import SUBTRACT, one_item

pytestmark = pytest.mark.slow


def look(page):
    for scheme, width in (("dark", 375), ("dark", 1280), ("light", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 720})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert_accessible(page)


def test_a_person_edits_a_file_and_updates_from_the_base(page, visit, running):
    running.model.script = one_item()
    task = running.api.submit()
    visit(f"/tasks/{task}/")
    page.get_by_role("link", name="Edit a file or upload a patch").click()
    look(page)
    page.get_by_role("link", name="subtract.py").click()
    page.get_by_role("textbox").fill(f"\n# By hand.\n{SUBTRACT}")
    page.reload()
    expect(page.get_by_role("textbox")).to_have_value(f"\n# By hand.\n{SUBTRACT}")
    look(page)
    page.get_by_role("button", name="Save and check again").click()
    expect(page.locator(".review")).to_contain_text("Edited by hand: subtract.py")
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator("#phase")).to_have_text("Ready for PR")

    theirs = commit_files(running.repository, {"other.txt": "x\n"})
    expect(page.locator("#base-moved")).to_contain_text("main has 1 new commit", timeout=90_000)
    look(page)
    page.get_by_role("button", name="Update from base").click()
    expect(page.locator(".review")).to_contain_text("Nothing differs from git's own merge")
    look(page)
    page.get_by_role("button", name="Approve", exact=True).click()

    expect(page.locator("#phase")).to_have_text("Ready for PR")
    branch = running.api.status(task)["branch"]
    assert git(running.repository, "rev-parse", f"{branch}^2") == theirs
    assert (
        git(running.repository, "show", f"{branch}:subtract.py")
        == f"# By hand.\n{SUBTRACT}".strip()
    )
