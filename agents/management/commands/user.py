import getpass
import sys
from argparse import ArgumentParser
from typing import Any

from agents.accounts.actions.passwords import make_reset_link
from agents.accounts.actions.users import add_user, find_user
from agents.management.base import DaedalusCommand
from agents.models import Role
from agents.refusals import Refusal


class Command(DaedalusCommand):
    help = "Create a user, or print a link with which one sets a new password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["add", "reset"])
        parser.add_argument("name")
        parser.add_argument(
            "--role",
            type=str.lower,
            choices=[role.name.lower() for role in reversed(Role)],
            default="developer",
            help="in every repository, unless a membership says otherwise (default: developer)",
        )
        parser.add_argument("--email", default="", help="names the author of their tasks' commits")
        parser.add_argument(
            "--password-stdin", action="store_true", help="read the password from standard input"
        )

    def handle(
        self, *, action: str, name: str, role: str, email: str, password_stdin: bool, **_: Any
    ) -> None:
        if action == "reset":
            self.stdout.write(make_reset_link(find_user(name), by=None))
            return
        password = _read_password(password_stdin)
        user = add_user(name, Role[role.upper()], password, email=email)
        self.stdout.write(f"Created {user.username}, with the role {role}.")
        if not password:
            reset = f"daedalus user reset {user.username}"
            self.stdout.write(f"They have no password: give them a token, or run '{reset}'.")


def _read_password(from_stdin: bool) -> str | None:
    if from_stdin:
        if password := sys.stdin.readline().rstrip("\r\n"):
            return password
        raise Refusal("The password is empty: write it on the first line of standard input.")
    if not sys.stdin.isatty():
        return None
    password = getpass.getpass("Password (empty for a user who only has tokens): ")
    if password and password != getpass.getpass("Again: "):
        raise Refusal("The two passwords differ: try again.")
    return password or None
