"""Follows every link from the home page, as each kind of person: nothing offered is refused."""

from collections import deque
from html.parser import HTMLParser
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest
from django.urls import resolve

from agents.accounts.actions.memberships import set_role
from agents.accounts.actions.users import add_user
from agents.models import Repository, Role
from tests.access.areas import AREAS
from tests.access.test_every_route import ROWS
from tests.agents.web.pages import signed_in
from tests.support.world import MARK, build_world

pytestmark = pytest.mark.slow

# The site-wide role, the role in the marked repositories, and who has the same rights in routes.py.
MEMBERS = {
    "maintainer of one": (Role.NONE, Role.MAINTAINER, "maintainer"),
    "maintainer lowered to viewer": (Role.MAINTAINER, Role.VIEWER, "viewer"),
    "maintainer shut out": (Role.MAINTAINER, Role.NONE, "outsider"),
}
# Those that name no row depend on more than the role in one repository.
POSTS = [row for row in ROWS["pages"] + ROWS["admin"] if row.method == "POST" and row.arguments]


class Offers(HTMLParser):
    """A page's links, and the addresses to which its buttons post."""

    def __init__(self, html):
        super().__init__()
        self.links, self.posts, self._action = [], [], None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        has = dict(attributes)
        if tag == "a" and has.get("href"):
            self.links.append(has["href"])
        elif tag == "form":
            self._action = has.get("action") if has.get("method") == "post" else None
        elif tag == "button" and (action := has.get("formaction", self._action)):
            self.posts.append(action)

    def handle_endtag(self, tag):
        if tag == "form":
            self._action = None


def pages_reached(client):
    """Each as its address, that of the page which links to it, and the response."""
    waiting, seen = deque([("/", "")]), set()
    while waiting:
        address, source = waiting.popleft()
        parts = urlsplit(address)
        key = (parts.path, *parse_qs(parts.query))
        if parts.path.startswith("/admin/"):  # Its pages are many, and alike for all rows.
            key = resolve(parts.path).view_name
        if parts.scheme or key in seen:
            continue
        seen.add(key)
        response = client.get(address.partition("#")[0], follow=True)
        yield address, source, response
        if response["Content-Type"].startswith("text/html"):
            here = response.request["PATH_INFO"]
            waiting += [(urljoin(here, link), address) for link in Offers(response.text).links]


@pytest.mark.parametrize("who", ["viewer", "submitter", *MEMBERS])
def test_no_link_or_button_is_offered_to_someone_who_may_not_use_it(db, settings, tmp_path, who):
    people, ids = build_world(settings, tmp_path)
    for area in AREAS:
        ids |= area.populate(people, ids)
    user, rights = people.get(who), who
    if who in MEMBERS:
        site_wide, here, rights = MEMBERS[who]
        user = add_user("someone", site_wide, None)
        for repository in Repository.objects.real().filter(name__startswith=MARK):
            set_role(people["admin"], user, repository, here)

    faults, reached = [], set()
    for address, source, response in pages_reached(signed_in(user)):
        reached.add(response.resolver_match.view_name)
        if response.status_code in (403, 404) or response.resolver_match.url_name == "login":
            faults.append(f"{source} links to {address}, which is refused")
        elif response["Content-Type"].startswith("text/html"):
            if rights == "outsider" and MARK in response.text:
                faults.append(f"{address} shows what is hidden")
            for action in Offers(response.text).posts:
                route = resolve(urlsplit(action).path).view_name
                rows = [row for row in POSTS if row.name == route]
                if rows and not any(rights in row.allowed for row in rows):
                    faults.append(f"{address} has a button for {action}, which is refused")
    assert not faults, "\n".join(faults)
    assert {"usage", "audit_trail", "export", "fabrications", "evaluations"} <= reached
    assert ("fabrication" in reached) == (rights != "outsider")
