"""Sends a file as a download. It is written whole first, so a failure never sends half a file."""

from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO

from django.conf import settings
from django.http import FileResponse

CONTENT_TYPES = {
    "jsonl": "application/jsonl",
    "parquet": "application/vnd.apache.parquet",
    "csv": "text/csv",
}


class _Attachment(FileResponse):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        for part in self:  # Django's own would read the whole file into memory first.
            yield part


def attachment(name: str, write: Callable[[IO[bytes]], object]) -> FileResponse:
    with ExitStack() as on_failure:
        file = on_failure.enter_context(TemporaryFile(dir=settings.DAEDALUS_HOME))
        write(file)
        on_failure.pop_all()  # The response closes it.
    file.seek(0)
    kind = CONTENT_TYPES[name.rpartition(".")[2]]
    return _Attachment(file, as_attachment=True, filename=name, content_type=kind)
