"""What the commands that serve pages print first."""

from django.conf import settings
from django.urls import reverse

from agents.accounts.actions.users import first_admin_code
from agents.management.listening import Address


def where_to_go(address: Address) -> str:
    url = settings.DAEDALUS_URL or address.url
    if code := first_admin_code():
        link = url + reverse("first_admin", args=[code])
        return f"Daedalus is running. Open this link to create the first admin:\n\n  {link}"
    return f"Daedalus is running at {url}/"
