"""A daphne server that keeps no more of a request's body than Django would accept."""

from typing import Any
from urllib.parse import unquote

from daphne.http_protocol import WebRequest
from daphne.server import Server
from django.conf import settings

from agents.api.limits import LARGEST_UPLOAD, may_carry_files


class _BoundedRequest(WebRequest):
    """daphne takes in a whole body, on disk and then in memory, before Django sees its size."""

    _room = settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1  # One byte over, so that Django says 413.

    def __init__(self, *arguments: Any) -> None:
        # Django parses forms. Twisted would do it too, in the thread that serves every request.
        super().__init__(*arguments, parsePOSTFormSubmission=False)

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        if length and self._room < length <= LARGEST_UPLOAD:
            # The request itself learns its path only once its whole body has come.
            path = unquote(self.channel._path.partition(b"?")[0])
            if may_carry_files(path, (self.getHeader(b"Content-Type") or b"").decode("latin-1")):
                self._room = length

    def handleContentChunk(self, data: bytes) -> None:
        # The rest is dropped as it comes. After a hang-up, the client would miss the 413.
        super().handleContentChunk(data[: self._room])
        self._room = max(0, self._room - len(data))


class BoundedServer(Server):
    def run(self) -> None:
        self.ready_callable = self._bound_requests
        super().run()

    def _bound_requests(self) -> None:
        build = self.http_factory.buildProtocol

        def build_bounded(address: Any) -> Any:
            protocol = build(address)
            protocol.requestFactory = _BoundedRequest
            return protocol

        self.http_factory.buildProtocol = build_bounded
