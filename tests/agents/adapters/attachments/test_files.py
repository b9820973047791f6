import io
import os
import random
import struct
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, PngImagePlugin

from agents.adapters.attachments.files import UnfitFile, checked_file
from agents.adapters.attachments.images import LARGEST_RESULT
from agents.adapters.attachments.proof import proof_images_in
from agents.text.attachment_references import keys_in, with_references, without_references
from agents.text.masking import Secrets
from tests.support.images import colors_of, image_bytes, opened

SECRET = "sk-0123456789abcdefghijklmnop"
MASK = Secrets([SECRET]).masked
LOG = "Übersicht: größer als erwartet\nerror: café is closed\n"


def checked(data, name="file"):
    return checked_file(name, data, MASK)


@pytest.mark.parametrize(
    ("kind", "stored_as"), [("PNG", "png"), ("GIF", "png"), ("WEBP", "png"), ("JPEG", "jpeg")]
)
def test_an_image_is_known_by_its_bytes_and_stored_in_a_format_that_all_providers_take(
    kind, stored_as
):
    file = checked(image_bytes("blue", kind=kind), "notes.txt")

    assert (file.media_type, file.width, file.height) == (f"image/{stored_as}", 40, 30)
    assert opened(file.data).format.lower() == stored_as
    assert colors_of([file.data]) == ["blue"]


def test_a_photo_is_turned_upright_and_scaled_down_and_loses_its_location():
    photo, exif, file = Image.new("RGB", (3200, 1600), "red"), Image.Exif(), io.BytesIO()
    photo.paste("blue", (0, 800, 3200, 1600))
    exif[ExifTags.Base.Orientation] = 6  # Its bottom belongs on the left.
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = b"Elm Street"
    photo.save(file, "JPEG", exif=exif, comment="Elm Street")
    assert file.getvalue().count(b"Elm Street") == 2

    stored = checked(file.getvalue())

    assert opened(stored.data).size == (stored.width, stored.height) == (784, 1568)
    assert colors_of([stored.data]) == ["blue"]
    assert b"Elm Street" not in stored.data and not opened(stored.data).getexif()


def test_nothing_but_the_pixels_of_an_image_is_kept():
    info = PngImagePlugin.PngInfo()
    info.add_text("Comment", SECRET)
    data = image_bytes(pnginfo=info) + b"<script>alert(1)</script>"

    assert checked(data).data == checked(image_bytes()).data


@pytest.mark.parametrize(
    ("mode", "color", "shown"),
    [("RGBA", (0, 0, 0, 0), 255), ("I;16", 0x8000, 128), ("LA", (0, 255), 0), ("1", 1, 255)],
)
def test_transparent_and_deep_images_keep_their_brightness(mode, color, shown):
    stored = checked(image_bytes(color, mode=mode))

    assert opened(stored.data).getpixel((0, 0)) == (shown,) * 3


def test_an_image_that_is_too_large_as_png_becomes_a_jpeg():
    file = io.BytesIO()
    Image.frombytes("RGB", (800, 800), random.Random(1).randbytes(3 * 800**2)).save(file, "PNG")

    stored = checked(file.getvalue())

    assert stored.media_type == "image/jpeg" and stored.size <= LARGEST_RESULT < file.tell()


@pytest.mark.parametrize("side", [8000, 60_000])
def test_an_image_that_claims_a_vast_size_is_refused_undecoded(side):
    data = image_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    bomb = data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]

    with pytest.raises(UnfitFile, match="over 60 million pixels: scale it down"):
        checked(bomb)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (image_bytes(size=(400, 300))[:-200], "a.bin is a damaged image"),
        (b"PK\x03\x04\x00\x00", "a.bin is neither text nor a PNG"),
        (image_bytes(kind="TIFF"), "a.bin is neither text nor a PNG"),
        (b"\xef\xbb\xbf \r\n", "a.bin is empty"),
        (b"x" * 10_000_001, "a.bin has 10,000,001 bytes"),
    ],
    ids=["cut", "zip", "tiff", "blank", "large"],
)
def test_an_unfit_file_is_refused_by_its_name(data, said):
    with pytest.raises(UnfitFile, match=said):
        checked(data, "a.bin")


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.sampled_from(["PNG", "JPEG", "GIF", "WEBP"]), st.integers(12, 400), st.binary(max_size=6))
def test_a_damaged_image_is_mended_or_refused_and_never_a_crash(kind, at, damage):
    data = image_bytes(kind=kind)
    at %= len(data)
    try:
        file = checked(data[:at] + damage + data[at + 3 :])
    except UnfitFile:
        return
    assert file.media_type == "text/plain" or opened(file.data).size == (file.width, file.height)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_as_people_save_it_is_stored_alike(encoding, newline):
    file = checked(LOG.replace("\n", newline).encode(encoding))

    assert (file.media_type, file.data.decode(), file.lines) == ("text/plain", LOG, 2)


def test_secrets_are_masked_in_text_and_names_also_where_a_colour_splits_them():
    text = f"key={SECRET[:14]}\x1b[31m{SECRET[14:]}\x1b[0m\n"

    file = checked(text.encode("utf-16"), f"C:\\logs\\{SECRET}.log")

    assert (file.name, file.data) == ("[secret].log", b"key=[secret]\n")


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text(max_size=150) | st.just("a]\n[Attached: b" * 20))
def test_any_name_gives_one_reference_on_one_line(name):
    file = checked(b"words", name)

    words = with_references("Look.", [file])

    assert len(words.splitlines()) == 3 and keys_in(words) == [file.key]
    assert without_references(words) == "Look."


def test_proof_images_are_read_through_no_link(tmp_path):
    outside, files = tmp_path / "outside", tmp_path / "files"
    folder = files / ".daedalus-proof"
    outside.mkdir()
    files.mkdir()
    (outside / "private.png").write_bytes(image_bytes("blue"))
    folder.symlink_to(outside)
    assert proof_images_in(files, MASK) == ([], "")

    folder.unlink()
    folder.mkdir()
    (folder / "a-link.png").symlink_to(outside / "private.png")
    os.mkfifo(folder / "b-pipe.png")
    (folder / "c-page.png").write_text("<script>alert(1)</script>")
    for number in range(7):
        (folder / f"shot{number}.png").write_bytes(image_bytes())
    images, left_out = proof_images_in(files, MASK)

    assert [image.name for image in images] == [f"shot{number}.png" for number in range(6)]
    assert "a-link.png, b-pipe.png, c-page.png, shot6.png." in left_out
