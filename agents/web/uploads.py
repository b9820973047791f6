"""The files of a request, and a file as a response. Pages and the API share both."""

from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from agents.actions.attachments import checked_files, require_within_limits
from agents.adapters.attachments.files import CheckedFile
from agents.models import Attachment

FIELD = "attachments"


def uploaded_files(request: Any) -> list[CheckedFile]:
    """The request's attachments. They are checked at the first call, which must hold no lock."""
    if "checked_files" not in vars(request):
        uploads = request.FILES.getlist(FIELD)
        require_within_limits([(each.name, each.size) for each in uploads])
        request.checked_files = checked_files([(each.name, each.read()) for each in uploads])
    return request.checked_files


def file_response(attachment: Attachment, data: bytes) -> HttpResponse:
    """An image of our own making, or plain text. Nothing in either can run, even in its own tab."""
    name, content_type = attachment.name, attachment.media_type
    if not attachment.is_image:
        content_type += "; charset=utf-8"
        # Saved under its own name, a page or a script would run when it is opened.
        name += "" if name.lower().endswith((".txt", ".log")) else ".txt"
    elif not name.lower().replace(".jpg", ".jpeg").endswith(suffix := f".{content_type[6:]}"):
        name += suffix
    headers = {
        "Content-Disposition": content_disposition_header(False, name),
        "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox",
        "Cache-Control": "private, max-age=300",
    }
    return HttpResponse(data, content_type=content_type, headers=headers)
