"""Small images to attach, and a look at those that come back."""

import io

from PIL import Image


def image_bytes(color="red", size=(40, 30), kind="PNG", mode="RGB", **options):
    file = io.BytesIO()
    Image.new(mode, size, color).save(file, kind, **options)
    return file.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def colors_of(images):
    """The name of the strongest colour of each."""
    pixels = (opened(data).getpixel((0, 0)) for data in images)
    return [("red", "green", "blue")[pixel.index(max(pixel))] for pixel in pixels]
