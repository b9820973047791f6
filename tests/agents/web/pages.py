"""Using the pages through Django's test client, as a signed-in person."""

from html import unescape
from html.parser import HTMLParser

from django.test import Client
from django.utils.html import strip_tags

from agents.accounts.actions.users import add_user
from agents.models import Role


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


def client_of(role: Role):
    """A new user, named for their site-wide role."""
    user = add_user(role.name.lower(), role, None)
    client = signed_in(user)
    client.user = user
    return client


def words(response):
    """What a person reads on the page."""
    return " ".join(unescape(strip_tags(response.text)).split())


def send(client, action, back="/", **fields):
    """Post a form of the page `back`, and return the page that it leads to."""
    return client.post(action, {"back": back, **fields}, follow=True)


class OpenForm(HTMLParser):
    """The form of a page that has the field `having`, with what a browser would send for it."""

    def __init__(self, response, having):
        super().__init__()
        self.client, self.page = response.client, response.request["PATH_INFO"]
        self._forms, self._select, self._textarea = [], None, None
        self.feed(response.text)
        self.action, self.fields = next(form for form in self._forms if having in form[1])

    def send(self, **typed):
        """False unticks a box. Returns the page that it leads to."""
        fields = {k: v for k, v in (self.fields | typed).items() if v is not False}
        return self.client.post(self.action or self.page, fields, follow=True)

    def handle_starttag(self, tag, attributes):
        has = dict(attributes)
        if tag == "form":
            self._forms.append((has.get("action"), {}))
        elif tag in ("input", "select", "textarea") and "name" in has and self._forms:
            values = self._forms[-1][1].setdefault(has["name"], [])
            kind = has.get("type")
            if tag == "select":
                self._select = values
            elif tag == "textarea":
                self._textarea = values
                values.append("")
            elif kind in ("checkbox", "radio"):
                values += [has.get("value", "on")] * ("checked" in has)
            elif kind != "submit":
                values.append(has.get("value", ""))
        elif tag == "option" and (self._select == [] or (self._select and "selected" in has)):
            self._select[:] = [has["value"]]

    def handle_endtag(self, tag):
        self._textarea = None
        if tag == "select":
            self._select = None

    def handle_data(self, data):
        if self._textarea:
            self._textarea[-1] = data.removeprefix("\n").replace("\n", "\r\n")
