"""Images in a conversation. A stored message holds only references to them, under `images`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from agents.text.attachment_references import path_of

Message = dict[str, Any]
Image = Mapping[str, Any]  # Its key, name, media_type, width and height.
ImageReader = Callable[[str], bytes | None]  # By key. None if the image is not kept any more.

# For one request. Bedrock takes 20 images. It and Gemini take 20 MB, and base64 adds a third.
MOST_IMAGES = 20
MOST_IMAGE_BYTES = 12_000_000

_BLIND = "you cannot see images. Do not guess what it shows, and say so if the work depends on it"
_FREED = "it is not kept any more"


def has_images(messages: Sequence[Message]) -> bool:
    return any(message.get("images") for message in messages)


def without_images(message: Message) -> Message:
    """The message with words in place of its images, by which the model can ask for them again."""
    images = message.get("images") or ()
    return _saying(message, [_left_out(image, _to_make_room(image)) for image in images])


def with_images_read(
    messages: Sequence[Message], read: ImageReader, *, can_see: bool
) -> list[Message]:
    """The messages for one request: `images` have their `data`, and only the user has any.

    Chat completions take no image in a tool's result, so those follow the results.
    """
    if not has_images(messages):
        return list(messages)
    chosen = _chosen(messages, read) if can_see else {}
    placed: list[Message] = []
    of_results: list[Image] = []
    for at, message in enumerate(messages):
        shown, remarks = [], []
        for image in message.get("images") or ():
            found = chosen.get((at, image["key"]), _BLIND)
            if isinstance(found, str):
                remarks.append(_left_out(image, found))
            else:
                shown.append({**image, "data": found})
        placed.append(_saying(message, remarks))
        if message["role"] == "tool":
            of_results += shown
        elif shown:
            placed[-1]["images"] = shown
        if of_results and all(each["role"] != "tool" for each in messages[at + 1 : at + 2]):
            said = "That is what the results above refer to."
            placed.append({"role": "user", "content": said, "images": of_results})
            of_results = []
    return placed


def _chosen(messages: Sequence[Message], read: ImageReader) -> dict[tuple[int, str], bytes | str]:
    """Each image's bytes, or why it is left out. Unread ones go first, then people's, then new."""
    last_reply = max((at for at, m in enumerate(messages) if m["role"] == "assistant"), default=0)
    places = sorted(
        range(len(messages)),
        key=lambda at: (at < last_reply, messages[at]["role"] == "tool", -at),
    )
    chosen: dict[tuple[int, str], bytes | str] = {}
    count = size = 0
    for at in places:
        for image in messages[at].get("images") or ():
            # An outside agent's image is not stored, and comes with its data.
            data = (image.get("data") or read(image["key"])) if count < MOST_IMAGES else b""
            if data and size + len(data) <= MOST_IMAGE_BYTES:
                chosen[at, image["key"]] = data
                count, size = count + 1, size + len(data)
            else:
                chosen[at, image["key"]] = _FREED if data is None else _to_make_room(image)
    return chosen


def _to_make_room(image: Image) -> str:
    return f"there is no room for it. To see it, use read_file with {path_of(image['key'])}"


def _left_out(image: Image, why: str) -> str:
    return f"[The image {image['name']} is not shown: {why}.]"


def _saying(message: Message, remarks: list[str]) -> Message:
    rest = {name: value for name, value in message.items() if name != "images"}
    return rest | {"content": "\n".join([message["content"], *remarks])} if remarks else rest
