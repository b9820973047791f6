"""The images of a request, refused as each provider's documentation says that it refuses them."""

import base64
import io
import re

from PIL import Image, UnidentifiedImageError

from tests.support.model_wires.common import Refused, living_row
from tests.support.model_wires.gemini import camel

_USUAL_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
# By wire: the most images, the bytes of one in base64, and the bytes of the whole request.
_LIMITS = {
    "anthropic": (100, 5 * 2**20, 32 * 10**6),
    "invoke": (100, 5 * 2**20, 20 * 10**6),
    "converse": (20, 5 * 10**6, 20 * 10**6),
    "gemini": (3000, 20 * 10**6, 20 * 10**6),
}
_ANY_OTHER = (500, 20 * 10**6, 50 * 10**6)


def checked_images(request, body_bytes, unlisted_models_see):
    found = list(_READERS.get(request.wire, _anthropic)(request.body))
    if not found:
        return []
    row = living_row(request.model, "")
    if not (row.get("supports_vision") if row else unlisted_models_see):
        if request.wire == "ollama":
            raise Refused("this model is missing data required for image input", 500)
        raise Refused("Invalid content type. image_url is only supported by certain models.")
    most, largest, largest_body = _LIMITS.get(request.wire, _ANY_OTHER)
    if body_bytes > largest_body:
        raise Refused("Request exceeds the maximum allowed number of bytes.", 413)
    if len(found) > most:
        raise Refused(f"too many images: {len(found)} > {most}")
    longest_side = 2000 if len(found) > 20 and request.wire == "anthropic" else 8000
    return [_decoded(*each, largest, longest_side) for each in found]


def _decoded(media_type, text, largest, longest_side):
    if len(text) > largest:
        raise Refused(f"image exceeds the maximum of {largest} bytes")
    data = base64.b64decode(text, validate=True)
    try:
        image = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise Refused("Could not process image") from None
    actual = image.get_format_mimetype()
    if actual not in _USUAL_TYPES or media_type not in (None, actual):
        raise Refused(f"Image does not match the provided media type {media_type}")
    if max(image.size) > longest_side:
        raise Refused(f"image dimensions exceed max allowed size: {longest_side} pixels")
    return data


def _blocks(messages, field="content"):
    for message in messages:
        if isinstance(message.get(field), list):
            yield from ((message.get("role", "user"), block) for block in message[field])


def _from_url(role, url):
    if role != "user":
        raise Refused("Image URLs are only allowed for messages with role 'user'.")
    if not (found := re.fullmatch(r"data:([\w/]+);base64,(.*)", url)):
        raise Refused("Invalid image URL: the stand-in fetches nothing.")
    return found.groups()


def _chat(body):
    for message in body["messages"]:
        if "images" in message:
            raise Refused("Unknown parameter: images")
    for role, block in _blocks(body["messages"]):
        if block["type"] == "image_url":
            yield _from_url(role, block["image_url"]["url"])


def _responses(body):
    for role, block in _blocks(body["input"]):
        if block.get("type") == "image_url":
            raise Refused("Invalid value: 'image_url'. Supported values: input_text, input_image.")
        if block.get("type") == "input_image":
            yield _from_url(role, block["image_url"])


def _anthropic(body):
    for role, outer in _blocks(body["messages"]):
        for block in [outer, *(inner for _, inner in _blocks([outer]))]:
            if block["type"] == "image":
                if role != "user":
                    raise Refused("image blocks are not permitted within assistant turns")
                yield block["source"]["media_type"], block["source"]["data"]


def _gemini(body):
    for _, part in _blocks(camel(body["contents"]), "parts"):
        if inline := part.get("inlineData"):
            if inline["mimeType"] == "image/gif":
                raise Refused("Unsupported MIME type: image/gif")
            yield inline["mimeType"], inline["data"]


def _converse(body):
    for _, block in _blocks(body["messages"]):
        if image := block.get("image"):
            yield f"image/{image['format']}", image["source"]["bytes"]


def _ollama(body):
    return ((None, text) for _, text in _blocks(body["messages"], "images"))


_READERS = {
    "openai": _chat,
    "responses": _responses,
    "gemini": _gemini,
    "converse": _converse,
    "ollama": _ollama,
}
