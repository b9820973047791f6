"""Git's packs, for when a snapshot has many new objects: a file for each would take far longer.

No object in them is a delta of another, so damage to some bytes costs only the object there.
"""

from __future__ import annotations

import os
import struct
import zlib

from checkpoints.store import shadow
from checkpoints.store.files import Batch, read_if_present, remove
from checkpoints.store.hashing import sha1

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

FASTEST = 1
_PREFIX = "whole-"  # A pack that somebody makes with git may hold deltas, and is not ours to read.
_KINDS = {b"tree": 2, b"blob": 3}
_FANOUT = struct.Struct(">256I")  # How many ids start with each byte, or a lower one.
_IDS_START = 8 + _FANOUT.size


class Pack:
    """One pack, named by its path without the ending. Ids are raw bytes here."""

    def __init__(self, name: str) -> None:
        self.name = name
        index = read_if_present(f"{name}.idx")
        counts = _FANOUT.unpack_from(index, 8) if len(index) > _IDS_START else (0,) * 256
        self._count = counts[-1] if len(index) == _IDS_START + 28 * counts[-1] + 40 else 0
        self._bounds = [_IDS_START + 20 * min(each, self._count) for each in (0, *counts)]
        self._index = index
        self._ends: dict[int, int] = {}
        with open(f"{name}.pack", "rb", buffering=0) as file:
            self._size = max(os.fstat(file.fileno()).st_size - 20, 0)
            self.is_complete = os.pread(file.fileno(), 20, self._size) == index[-40:-20]

    def position(self, raw_id: bytes) -> int:
        """The object's place among the ids, or -1."""
        at = self._index.find(raw_id, self._bounds[raw_id[0]], self._bounds[raw_id[0] + 1])
        return (at - _IDS_START) // 20 if at > 0 else -1

    def ids(self) -> list[bytes]:
        return [self._index[at : at + 20] for at in range(_IDS_START, self._bounds[-1], 20)]

    def span(self, position: int) -> tuple[int, int]:
        """The offset and the length of an object's entry."""
        offsets = _IDS_START + 24 * self._count
        if not self._ends:
            starts = sorted(struct.unpack_from(f">{self._count}I", self._index, offsets))
            self._ends = dict(zip(starts, [*starts[1:], self._size], strict=True))
        (start,) = struct.unpack_from(">I", self._index, offsets + 4 * position)
        return start, max(min(self._ends[start], self._size) - start, 0)

    def entries(self, positions: list[int]) -> list[bytes]:
        """The objects' entries. One that is damaged is empty."""
        found = []
        with open(f"{self.name}.pack", "rb", buffering=0) as file:
            for position in positions:
                start, length = self.span(position)
                entry = os.pread(file.fileno(), length, start)
                at = _IDS_START + 20 * self._count + 4 * position
                found.append(entry if _crc(entry) == self._index[at : at + 4] else b"")
        return found

    def has_sound_index(self) -> bool:
        return _digest(self._index[:-20]) == self._index[-20:]

    def remove(self) -> None:
        remove(f"{self.name}.pack")  # First, or it would be taken for one that lost its index.
        remove(f"{self.name}.idx")


class Packs:
    """A store's packs, as they were when first needed after `forget`."""

    def __init__(self, store_directory: str) -> None:
        self._store = store_directory
        self.directory = f"{store_directory}/objects/pack"
        self._packs: list[Pack] | None = None

    def forget(self) -> None:
        self._packs = None

    def all(self) -> list[Pack]:
        while self._packs is None:
            names = self._names(".pack")
            try:
                self._packs = [Pack(name) for name in names]
            except FileNotFoundError:  # Another process may just have replaced a damaged one.
                if names == self._names(".pack"):
                    raise
        return self._packs

    def has(self, raw_id: bytes) -> bool:
        packs = self.all()
        for number, pack in enumerate(packs):
            if pack.position(raw_id) >= 0 and pack.is_complete:
                if number:  # The next file is likely to be there too.
                    packs.insert(0, packs.pop(number))
                return True
        return False

    def read(self, raw_id: bytes) -> bytes | None:
        """An object's content. A damaged object is dropped, so that it is stored again."""
        try:
            if (data := self._first_sound(raw_id)) is not None:
                return data
            self.forget()
            self.mend_indexes()
            if (data := self._first_sound(raw_id)) is None:
                for pack in [pack for pack in self.all() if pack.position(raw_id) >= 0]:
                    self.copy(pack, lambda other: other != raw_id)
                    pack.remove()
                    self.forget()
            return data
        except FileNotFoundError as error:
            if os.path.lexists(error.filename) or not error.filename.endswith(".pack"):
                raise
            self.forget()  # Another process has just replaced a damaged pack.
            return self.read(raw_id)

    def _first_sound(self, raw_id: bytes) -> bytes | None:
        for pack in self.all():
            if (position := pack.position(raw_id)) >= 0:
                data = _content(pack.entries([position])[0], raw_id)
                if data is not None:
                    return data
        return None

    def size_of(self, raw_id: bytes) -> int:
        places = ((pack, pack.position(raw_id)) for pack in self.all())
        return next((pack.span(position)[1] for pack, position in places if position >= 0), 0)

    def add(self, entries: dict[bytes, bytes]) -> str:
        """Put a pack of these entries on the disk, and return its name."""
        offsets, end = {}, 12
        for raw_id, entry in entries.items():
            offsets[raw_id] = end
            end += len(entry)
        pack = b"".join([b"PACK", struct.pack(">2I", 2, len(entries)), *entries.values()])
        checksum, ids = _digest(pack), sorted(entries)
        firsts = bytes([raw_id[0] for raw_id in ids])
        counts = [0]
        for byte in range(256):
            counts.append(counts[-1] + firsts.count(byte))
        index = b"".join(
            [
                b"\xfftOc\0\0\0\2",
                _FANOUT.pack(*counts[1:]),
                *ids,
                *[_crc(entries[raw_id]) for raw_id in ids],
                struct.pack(f">{len(ids)}I", *map(offsets.get, ids)),
                checksum,
            ]
        )
        name = f"{self.directory}/{_PREFIX}{checksum.hex()}"
        shadow.upgrade_format(self._store)
        with Batch(f"{self._store}/drafts") as batch:
            batch.write(f"{name}.idx", index + _digest(index))
            batch.write(f"{name}.pack", pack + checksum)  # Last: readers look for this name.
        if self._packs is not None:
            self._packs.insert(0, Pack(name))
        return name

    def copy(self, pack: Pack, is_kept: Callable[[bytes], bool]) -> str:
        """Make a pack of some of another's objects, if any is sound. Returns its name, or ""."""
        kept = {position: raw_id for position, raw_id in enumerate(pack.ids()) if is_kept(raw_id)}
        entries = zip(kept.values(), pack.entries([*kept]), strict=True)
        sound = {raw_id: entry for raw_id, entry in entries if entry}
        return self.add(sound) if sound else ""

    def mend_indexes(self) -> None:
        from checkpoints.store.git import index_pack

        for pack in self.all():
            if not pack.has_sound_index() and (index := index_pack(self._store, pack.name)):
                with Batch(f"{self._store}/drafts") as batch:
                    batch.write(f"{pack.name}.idx", index)
                self.forget()

    def stray_indexes(self) -> list[str]:
        """Those that a crash left without their pack."""
        return [f"{name}.idx" for name in {*self._names(".idx")} - {*self._names(".pack")}]

    def _names(self, ending: str) -> list[str]:
        try:
            found = os.listdir(self.directory)
        except FileNotFoundError:
            return []
        ours = (name for name in found if name.startswith(_PREFIX) and name.endswith(ending))
        return [f"{self.directory}/{name.removesuffix(ending)}" for name in ours]


def entry_of(kind: bytes, data: bytes) -> bytes:
    """An object as a pack holds it: its kind and size, seven bits to a byte, and then its data."""
    header, rest = [_KINDS[kind] << 4 | len(data) & 15], len(data) >> 4
    while rest:
        header[-1] |= 128
        header.append(rest & 127)
        rest >>= 7
    # For a small file, clearing zlib's usual tables would take longer than compressing it.
    window = min(max(len(data).bit_length(), 9), zlib.MAX_WBITS)
    packer = zlib.compressobj(FASTEST, wbits=window, memLevel=window - 7)
    return bytes(header) + packer.compress(data) + packer.flush()


def _content(entry: bytes, raw_id: bytes) -> bytes | None:
    try:
        start = next(at for at, byte in enumerate(entry) if byte < 128) + 1
        data = zlib.decompress(entry[start:])
    except (StopIteration, zlib.error):
        return None
    kind = b"tree" if entry[0] >> 4 & 7 == _KINDS[b"tree"] else b"blob"
    return data if _digest(b"%s %d\0%s" % (kind, len(data), data)) == raw_id else None


def _crc(entry: bytes) -> bytes:
    return zlib.crc32(entry).to_bytes(4)


def _digest(data: bytes) -> bytes:
    return sha1(len(data), data).digest()
