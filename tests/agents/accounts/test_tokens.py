import re
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from agents.accounts.models import ApiToken
from tests.agents.accounts.ways_in import api_of, audited, bearer, call, whole_database
from tests.agents.web.pages import signed_in, words

ME = "/api/v1/account/"


def printed_token(*arguments):
    printed = StringIO()
    call_command("token", *arguments, stdout=printed)
    return printed.getvalue()


def test_a_token_is_shown_once_and_stored_as_a_hash(developer):
    browser = signed_in(developer)
    page = browser.post("/account/tokens/", {"name": "CI", "expires_days": 30, "access": "write"})
    secret = re.search('id="shown-once">(\\w+)<', page.text)[1]

    assert "no-store" in page["Cache-Control"]
    assert secret not in whole_database()
    assert "Never used" in words(browser.get("/account/tokens/"))
    assert call(bearer(secret), "patch", "account/", first_name="Dev").status_code == 200
    later = browser.get("/account/tokens/")
    assert "Last used" in words(later)
    assert secret not in later.text + bearer(secret).get("/api/v1/tokens/").text


def test_the_page_offers_a_token_for_metrics_to_admins_only(admin, developer):
    form = {"name": "Prometheus", "access": "metrics"}

    assert "Metrics only" not in words(signed_in(developer).post("/account/tokens/", form))
    assert "Metrics only" in words(signed_in(admin).post("/account/tokens/", form))

    token = ApiToken.objects.get()
    assert (token.user, token.metrics_only, token.read_only) == (admin, True, True)


def test_revoking_or_outliving_one_token_leaves_the_others(developer):
    revoked, expired, kept = (api_of(developer, name=name) for name in "abc")
    signed_in(developer).post(f"/account/tokens/{ApiToken.objects.get(name='a').pk}/revoke/")
    ApiToken.objects.filter(name="b").update(expires=timezone.now())

    assert [each.get(ME).status_code for each in (revoked, expired, kept)] == [401, 401, 200]
    listed = kept.get("/api/v1/tokens/").json()["results"]
    assert [token["state"] for token in listed] == ["active", "expired", "revoked"]
    assert ("developer", "Revoked a token") in audited()


def test_a_read_only_token_is_refused_every_write_that_the_schema_names(admin):
    api = api_of(admin, read_only=True)
    paths = api.get("/api/v1/schema/", headers={"Accept": "application/json"}).json()["paths"]
    writes = [(method, path) for path in paths for method in paths[path] if method != "get"]
    assert {("post", "/api/v1/tokens/"), ("post", "/api/approve")} < set(writes)

    for method, path in writes:
        reply = getattr(api, method)(re.sub("{\\w+}", "1", path))
        # A forge's webhook takes its signature, and no token of any kind.
        refusal = (401, False) if path.startswith("/api/v1/webhooks/") else (403, True)
        assert (reply.status_code, "read-only" in reply.text) == refusal, (method, path)


def test_a_token_cannot_make_one_that_outlives_it(developer):
    api = api_of(developer, expires_days=1)
    made = call(api, "post", "tokens/", name="longer", expires_days=90).json()
    call(api, "post", "tokens/", name="endless")

    assert bearer(made["token"]).get(ME).json()["username"] == "developer"
    assert len({token.expires for token in ApiToken.objects.all()}) == 1


def test_only_its_user_and_admins_see_or_revoke_a_token(admin, developer):
    own, admins = api_of(developer, name="own"), api_of(admin, name="admin's")
    assert [token["name"] for token in own.get("/api/v1/tokens/").json()["results"]] == ["own"]
    assert call(own, "post", f"tokens/{admin.api_tokens.get().pk}/revoke/").status_code == 404

    chosen = {"action": "revoke", "_selected_action": developer.api_tokens.get().pk}
    signed_in(admin).post("/admin/agents/apitoken/", chosen)

    assert (own.get(ME).status_code, admins.get(ME).status_code) == (401, 200)


def test_a_token_opens_no_page(developer):
    assert api_of(developer).get("/account/tokens/").status_code == 302


@pytest.mark.parametrize("secret", ["", "é", "a b", "0" * 64])
def test_a_wrong_token_is_a_401(db, secret):
    assert bearer(secret).get(ME).status_code == 401


def test_the_command_prints_the_token_alone(developer):
    printed = printed_token("developer", "--name", "CI", "--expires-days", "2", "--read-only")

    assert re.fullmatch("[0-9a-f]{64}\n", printed)
    assert bearer(printed.strip()).get(ME).status_code == 200
    token = ApiToken.objects.get()
    assert (token.name, token.read_only) == ("CI", True)
    assert round((token.expires - token.created) / timedelta(hours=1)) == 48


@pytest.mark.parametrize(
    "option", ["--expires-days=0", f"--expires-days={10**12}", "--name= ", "--name=a\nb"]
)
def test_the_command_explains_a_bad_option(developer, option):
    with pytest.raises(CommandError, match=r"(?i)give "):
        printed_token("developer", option)
