import shutil
import sys
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from datetime import date
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User

from agents.accounts.actions.users import find_user
from agents.disk import drafts_folder, rename_flushed
from agents.faults import Fault
from agents.management.base import DaedalusCommand
from agents.refusals import Refusal
from research.export.exporting import KINDS, Export, write_export
from research.export.formats import FORMATS


class Command(DaedalusCommand):
    help = "Write agents' conversations and the decisions on them as a data set."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
        parser.add_argument("--kind", choices=KINDS, default="trajectories")
        parser.add_argument("--format", choices=FORMATS, help="default: FILE's ending, or jsonl")
        parser.add_argument("--user", help="only what this user may see (default: everything)")
        parser.add_argument("--repo", default="", help="only this repository")
        parser.add_argument("--since", type=_day, help="only tasks submitted since YYYY-MM-DD")

    def handle(self, *, out: Path | None, user: str | None, **options: Any) -> None:
        ending = options["format"] or (out.suffix[1:].lower() if out else "jsonl")
        if ending not in FORMATS:
            raise Refusal(f"{out} does not end in .jsonl, .parquet or .csv: give --format.")
        export = Export(options["kind"], ending, options["repo"], options["since"])
        reader = None if user is None else find_user(user)
        rows = _to_file(reader, export, out) if out else _to_standard_output(reader, export)
        told = f"Wrote {rows:,} row{'' if rows == 1 else 's'} to {out or 'standard output'}."
        self.stderr.write(told, style_func=str)


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is no day: write it as YYYY-MM-DD") from None


def _to_file(user: User | None, export: Export, out: Path) -> int:
    """Export to a file that only its owner can read, and that appears only once it is whole."""
    try:
        if out.exists() and not out.is_file():
            raise Refusal(f"{out} is not a plain file: name one.")
        target = out.resolve()
        with drafts_folder(target.parent) as drafts:
            draft = drafts / "export"
            draft.touch(0o600)
            with draft.open("wb") as file:
                rows = write_export(user, export, file)
            rename_flushed(draft, target)
    except OSError as error:
        raise Fault(f"{out} cannot be written ({error.strerror}): choose another place.") from error
    return rows


def _to_standard_output(user: User | None, export: Export) -> int:
    if sys.stdout.isatty():
        raise Refusal("An export is too much for a terminal: give --out FILE, or pipe it.")
    with TemporaryFile(dir=settings.DAEDALUS_HOME) as file:
        rows = write_export(user, export, file)
        file.seek(0)
        with suppress(BrokenPipeError):  # As with `| head`.
            shutil.copyfileobj(file, sys.stdout.buffer)
    return rows
