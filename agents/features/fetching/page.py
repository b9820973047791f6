"""What reading a page gives, and its limits."""

from typing import NamedTuple

LONGEST_URL = 2000
MOST_BYTES = 5_000_000
MOST_REDIRECTS = 5
MOST_SECONDS = 60


class Page(NamedTuple):
    url: str  # After any redirects.
    text: str


class PageProblem(Exception):
    """Why a page was not read, in words for the agent and the timeline."""
