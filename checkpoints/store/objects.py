"""Git's objects, read and written in-process: starting git would double a hook's time.

Each has a file of its own, unless many small ones come at once. Those share a pack.
"""

from __future__ import annotations

import os
import zlib

from checkpoints.store.errors import DamagedObject
from checkpoints.store.files import Batch, Draft, remove, write_whole
from checkpoints.store.hashing import sha1
from checkpoints.store.packs import FASTEST, Packs, entry_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

TREE, FILE, EXECUTABLE, LINK = 0o40000, 0o100644, 0o100755, 0o120000
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
BLOCK = 1 << 20
LEAST_PACKED = 1000  # Objects in a pack. Every look-up tries each pack, so they must stay few.
_LARGEST_PACKED = 128 << 10
# A long first snapshot that is cut off keeps its earlier batches.
_BATCH_FILES, _BATCH_OBJECTS, _BATCH_BYTES = 10_000, 100_000, 32 << 20


class Objects:
    """What is written in a `with` block is on the disk after it, or dropped after an error."""

    def __init__(self, store_directory: str) -> None:
        self.directory = f"{store_directory}/objects"
        self.drafts = f"{store_directory}/drafts"
        # Rewritten when damage is found, which makes every index check its objects again.
        self.damage_mark = f"{store_directory}/damage"
        # New objects wait here. Until it is committed, only this instance can read them.
        self.batch = Batch(self.drafts)
        self.packs = Packs(store_directory)
        self._small: dict[str, tuple[bytes, bytes]] = {}  # New, and not yet in the batch.
        self._small_bytes = 0

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, *exception: object) -> None:
        if kind is None:
            with self.batch:
                self.write_out()
        else:
            self._small, self._small_bytes = {}, 0
            self.batch.__exit__(kind)

    def write_out(self) -> None:
        """Move the small new objects to a pack or, if they are few, into the batch."""
        small, self._small, self._small_bytes = self._small, {}, 0
        if len(small) >= LEAST_PACKED:
            self.packs.add({bytes.fromhex(id_): entry_of(*each) for id_, each in small.items()})
            return
        for object_id, (kind, data) in small.items():
            self.batch.write(self.path(object_id), _compressed(_with_header(kind, data)))

    def path(self, object_id: str) -> str:
        path = f"{self.directory}/{object_id[:2]}/{object_id[2:]}"
        return self.batch.waiting.get(path, path)

    def has(self, object_id: str) -> bool:
        if object_id in self._small or self.packs.has(bytes.fromhex(object_id)):
            return True
        try:
            return os.stat(self.path(object_id)).st_size > 0  # An empty file is damage.
        except FileNotFoundError:
            return False

    def write(self, data: bytes, kind: bytes = b"blob") -> str:
        content = _with_header(kind, data)
        object_id = sha1(len(content), content).hexdigest()
        if self.has(object_id):
            return object_id
        if len(data) > _LARGEST_PACKED:
            self.batch.write(self.path(object_id), _compressed(content))
        else:
            self._small[object_id] = kind, data
            self._small_bytes += len(data)
            if len(self._small) >= _BATCH_OBJECTS or self._small_bytes >= _BATCH_BYTES:
                self.write_out()
        if len(self.batch.waiting) >= _BATCH_FILES:
            self.batch.commit()
        return object_id

    def write_file(self, fd: int, size: int) -> str:
        """Store the first `size` bytes of an open file, or all of it if it has shrunk since."""
        while size > BLOCK:
            try:
                return self._write_large(fd, size)
            except EOFError:
                size = min(size - 1, os.fstat(fd).st_size)
        data = os.pread(fd, size, 0)
        while len(data) < size and (more := os.pread(fd, size - len(data), len(data))):
            data += more
        return self.write(data)

    def _write_large(self, fd: int, size: int) -> str:
        digest = sha1(size)
        for block in _blob_blocks(fd, size):
            digest.update(block)
        if self.has(digest.hexdigest()):
            return digest.hexdigest()
        digest = sha1(size)  # Again: the file may change between the two reads.
        packer = zlib.compressobj(FASTEST)
        with Draft(self.drafts) as draft:
            for block in _blob_blocks(fd, size):
                digest.update(block)
                draft.write(packer.compress(block))
            draft.write(packer.flush())
            if not self.has(digest.hexdigest()):
                self.batch.add(self.path(digest.hexdigest()), draft)
        return digest.hexdigest()

    def write_tree(self, entries: Iterable[tuple[str, int, str]]) -> str:
        """Store (name, git mode, object id) entries in git's order."""
        rows = []
        for name, mode, object_id in entries:
            raw = os.fsencode(name)
            row = b"%o %s\0%s" % (mode, raw, bytes.fromhex(object_id))
            rows.append((raw + b"/" if mode == TREE else raw, row))
        rows.sort()
        return self.write(b"".join([row for _, row in rows]), b"tree")

    def stream(self, object_id: str) -> Iterator[bytes]:
        """An object's content in blocks. Raises after the last one if the hash does not match."""
        if object_id in self._small:
            yield self._small[object_id][1]
            return
        digest = sha1(BLOCK)
        unpacker = zlib.decompressobj()
        in_header = True
        try:
            with open(self.path(object_id), "rb") as file:
                while not unpacker.eof:
                    packed = unpacker.unconsumed_tail or file.read(BLOCK)
                    block = unpacker.decompress(packed, BLOCK)
                    if not packed and not block:
                        break
                    digest.update(block)
                    yield block.partition(b"\0")[2] if in_header else block
                    in_header = False
        except FileNotFoundError:
            if (data := self.packs.read(bytes.fromhex(object_id))) is not None:
                yield data
                return
        except zlib.error:
            pass
        if digest.hexdigest() != object_id:
            remove(self.path(object_id))  # So that the next snapshot stores it again.
            write_whole(self.damage_mark, os.urandom(8).hex().encode(), self.drafts)
            raise DamagedObject(object_id)

    def read(self, object_id: str) -> bytes:
        return b"".join(self.stream(object_id))

    def is_intact(self, object_id: str) -> bool:
        try:
            for _ in self.stream(object_id):
                pass
        except DamagedObject:
            return False
        return True

    def read_tree(self, object_id: str) -> dict[str, tuple[int, str]]:
        """A tree's entries: each name with its git mode and object id."""
        data = self.read(object_id) if object_id not in ("", EMPTY_TREE) else b""
        entries = {}
        position = 0
        while position < len(data):
            end = data.index(b"\0", position)
            mode, _, name = data[position:end].partition(b" ")
            position = end + 21
            entries[os.fsdecode(name)] = (int(mode, 8), data[end + 1 : position].hex())
        return entries


def _with_header(kind: bytes, data: bytes) -> bytes:
    return b"%s %d\0%s" % (kind, len(data), data)


def _compressed(content: bytes) -> bytes:
    """Pack an object. Content that does not shrink, such as media, is not compressed."""
    if len(content) >= BLOCK:
        sample = b"".join(content[at : at + 2048] for at in range(0, len(content), BLOCK // 8))
        if len(zlib.compress(sample, FASTEST)) > 0.95 * len(sample):
            return zlib.compress(content, zlib.Z_NO_COMPRESSION)
    return zlib.compress(content, FASTEST)


def _blob_blocks(fd: int, size: int) -> Iterator[bytes]:
    yield b"blob %d\0" % size
    offset = 0
    while offset < size:
        block = os.pread(fd, min(BLOCK, size - offset), offset)
        if not block:
            raise EOFError
        offset += len(block)
        yield block


def blob_id(data: bytes) -> str:
    return sha1(len(data), _with_header(b"blob", data)).hexdigest()
