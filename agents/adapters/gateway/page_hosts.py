"""A repository's list of the hosts whose pages its coders may read."""

import re

from agents.adapters.gateway.addresses import AllowedHosts
from agents.refusals import Refusal
from agents.text.cleaning import headline, without_url_credentials
from agents.text.decoding import without_mark

MOST_HOSTS = 100
_LONGEST_ENTRY = 260  # A name of the DNS, and a port.


def entries_of(text: str) -> list[str]:
    return re.sub(r"#.*", "", without_mark(text)).replace(",", " ").split()


def parse_page_hosts(text: str) -> AllowedHosts:
    """Raises Refusal, which names the entry and the fix."""
    entries = entries_of(text)
    if len(entries) > MOST_HOSTS or any(len(entry) > _LONGEST_ENTRY for entry in entries):
        raise Refusal(f"List at most {MOST_HOSTS} hosts, each by its name alone.")
    try:
        return AllowedHosts.parse(entries)
    except ValueError as entry:
        raise Refusal(
            f"{headline(without_url_credentials(str(entry)))} is no host: write one like "
            "docs.python.org or *.readthedocs.io, in ASCII, with no https:// and no path."
        ) from None
