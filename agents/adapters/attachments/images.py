"""Turns an image from anywhere into one that every provider takes and that a browser may show.

Only its pixels are kept. So a location, a comment or data after its end is never stored.
"""

import threading
from dataclasses import dataclass
from io import BytesIO
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
MOST_PIXELS = 60_000_000
LONGEST_SIDE = 1568  # Anthropic scales down to this, and the others take it.
LARGEST_RESULT = 1_000_000  # Bytes.

_JPEG_QUALITIES = (85, 60, 30, 10)
_ONE_AT_A_TIME = threading.Lock()  # A small file may take hundreds of megabytes to decode.


class BadImage(Exception):
    """The message goes on from the file's name, and says what to do."""


@dataclass(frozen=True)
class Picture:
    data: bytes
    media_type: str
    width: int
    height: int


def picture_from(data: bytes) -> Picture | None:
    """The image upright and scaled down, or None if the bytes are in none of FORMATS."""
    from PIL import Image, UnidentifiedImageError

    too_large = BadImage(f"has over {MOST_PIXELS // 10**6} million pixels: scale it down")
    try:
        with Image.open(BytesIO(data), formats=FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise too_large
            with _ONE_AT_A_TIME:
                return _encoded(_pixels_of(image), is_photo=image.format in ("JPEG", "MPO"))
    except UnidentifiedImageError:
        return None
    except Image.DecompressionBombError:
        raise too_large from None
    except BadImage:
        raise
    except Exception as error:  # Pillow's decoders raise half a dozen kinds for a broken file.
        raise BadImage("is a damaged image: save it again as PNG or JPEG") from error


def _pixels_of(image: "Image") -> "Image":
    from PIL import Image, ImageOps

    image.draft(None, (LONGEST_SIDE, LONGEST_SIDE))  # A JPEG is then decoded at a smaller size.
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # Converting would clip 16 bits to white.
        image = image.point(lambda value: value / 256)
    image = image.convert("RGBA")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    # Some models see what is transparent as black, and then no black text on it.
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image)
    return flat


def _encoded(image: "Image", *, is_photo: bool) -> Picture:
    """As PNG, which keeps a screenshot's text sharp, unless it is a photo or too large so."""
    ways: list[tuple[str, dict[str, int]]] = [] if is_photo else [("png", {})]
    ways += [("jpeg", {"quality": quality}) for quality in _JPEG_QUALITIES]
    for kind, options in ways:
        file = BytesIO()
        image.save(file, kind, **options)
        if file.tell() <= LARGEST_RESULT:
            break
    return Picture(file.getvalue(), f"image/{kind}", image.width, image.height)
