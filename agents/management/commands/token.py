from argparse import ArgumentParser
from typing import Any

from agents.accounts.actions.tokens import DEFAULT_NAME, issue_token
from agents.accounts.actions.users import find_user
from agents.management.base import DaedalusCommand


class Command(DaedalusCommand):
    help = "Make an API token for a user, and print it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", metavar="NAME", help="the user's name")
        parser.add_argument(
            "--name", metavar="TEXT", default=DEFAULT_NAME, help="what the token is for"
        )
        parser.add_argument("--expires-days", metavar="N", type=int, help="default: never")
        parser.add_argument("--read-only", action="store_true", help="refuse every write")
        parser.add_argument(
            "--metrics", action="store_true", help="for an admin's scraper: open only /metrics"
        )

    def handle(self, *, user: str, name: str, **options: Any) -> None:
        _, secret = issue_token(
            find_user(user),
            name,
            by=None,
            expires_days=options["expires_days"],
            read_only=options["read_only"],
            metrics_only=options["metrics"],
        )
        self.stdout.write(secret)
