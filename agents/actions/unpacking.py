"""Opening a backup into a scratch folder, and refusing one that is damaged or too new."""

import json
import shutil
import sqlite3
import tarfile
import zlib
from contextlib import closing
from pathlib import Path

from agents.actions.backup import DATABASE, FORMAT, MANIFEST
from agents.faults import Fault
from agents.refusals import Refusal


def unpack(file: Path, into: Path) -> None:
    damaged = f"{file} is not a whole backup: name a file that 'daedalus backup' wrote."
    if not file.is_file():
        raise Refusal(f"There is no file {file}: name one that 'daedalus backup' wrote.")
    try:
        with tarfile.open(file, "r:gz") as archive:
            first = archive.next()
            if not (first and first.name == MANIFEST and (manifest := archive.extractfile(first))):
                raise Refusal(damaged)
            require_readable(file, "format", json.load(manifest)["format"], FORMAT)
            while member := archive.next():
                place = into / member.name
                if ".." in place.parts or not place.is_relative_to(into):
                    raise Refusal(damaged)
                _extract(archive, member, place)
                archive.members.clear()  # type: ignore[attr-defined]  # It would list every file.
            while archive.fileobj and archive.fileobj.read(1 << 20):
                pass  # gzip checks its sum only at the very end.
        with closing(sqlite3.connect(f"{(into / DATABASE).as_uri()}?mode=rw", uri=True)) as copy:
            if copy.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise Refusal(damaged)
    except (tarfile.TarError, EOFError, zlib.error, sqlite3.Error, ValueError, KeyError) as error:
        raise Refusal(damaged) from error
    except OSError as error:
        if error.errno is None:  # gzip's own complaint.
            raise Refusal(damaged) from error
        raise Fault(f"Cannot unpack {file} ({error.strerror}): mend that and try again.") from error


def require_readable(file: Path, what: str, found: int, readable: int) -> None:
    if found > readable:
        raise Refusal(
            f"{file} has {what} {found} and this version of Daedalus reads {what} {readable}: "
            "upgrade Daedalus."
        )


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, place: Path) -> None:
    """Extract only files and folders, so that no archive can create a link or a device."""
    if member.isdir():
        place.mkdir(0o700, parents=True, exist_ok=True)
    elif member.isfile() and (content := archive.extractfile(member)):
        with place.open("xb") as file:
            shutil.copyfileobj(content, file)
        place.chmod(member.mode & 0o700)
