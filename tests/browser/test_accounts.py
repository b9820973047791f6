import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.support.identity_provider import IdentityProvider
from tests.support.server import PASSWORD, Server

pytestmark = pytest.mark.slow


def test_people_come_in_by_invitation_and_by_single_sign_on(page, tmp_path):
    with IdentityProvider() as provider, Server(tmp_path, provider.environment()) as server:
        server.add_user()
        server.start(workers=1)
        page.goto(f"{server.url}/people/")
        assert_accessible(page)
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.get_by_label("Role").select_option("Viewer")
        page.get_by_role("button", name="Make invitation").click()
        link = page.locator("#shown-once").inner_text()
        assert_accessible(page)
        page.reload()
        expect(page.get_by_role("button", name="Revoke")).to_have_count(1)
        expect(page.locator("#shown-once")).to_have_count(0)
        page.get_by_role("button", name="Sign out").click()

        page.goto(link)
        page.get_by_role("link", name="Sign in first").click()
        page.get_by_role("button", name="Continue with single sign-on").click()
        page.get_by_role("button", name="Accept as newcomer").click()
        expect(page.get_by_text("You are now viewer in all repositories.")).to_be_visible()

        page.get_by_role("link", name="Account").click()
        assert_accessible(page)
        page.get_by_role("link", name="API tokens").click()
        page.get_by_label("Name").fill("Wall display")
        page.get_by_label("Access").select_option("Read-only")
        page.get_by_role("button", name="Make token").click()
        headers = {"Authorization": f"Bearer {page.locator('#shown-once').inner_text()}"}
        assert_accessible(page)
        account = f"{server.url}/api/v1/account/"
        assert page.request.get(account, headers=headers).json()["role"] == "viewer"
        assert page.request.patch(account, headers=headers).status == 403
        page.get_by_role("button", name="Revoke Wall display").click()
        expect(page.get_by_text("Revoked Wall display.")).to_be_visible()
        assert page.request.get(account, headers=headers).status == 401
        page.goto("about:blank")  # A live page would complain when its server ends.
