"""Git's loose objects, read and written in-process: starting git would double a hook's time.

One file per object also confines damage to that object, and lets it be replaced.
"""

from __future__ import annotations

import os
import sys
import zlib

from checkpoints.store.errors import DamagedObject
from checkpoints.store.files import Batch, Draft, remove, write_whole

try:
    from _sha1 import sha1 as _builtin_sha1  # type: ignore[import-not-found]
except ImportError:  # Some builds of Python rely on OpenSSL alone.
    _builtin_sha1 = None

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _hashlib import HASH
    from collections.abc import Iterable, Iterator

TREE, FILE, EXECUTABLE, LINK = 0o40000, 0o100644, 0o100755, 0o120000
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
BLOCK = 1 << 20
FASTEST = 1
BATCH_OBJECTS = 10_000  # A long first snapshot that is cut off keeps its earlier batches.


class Objects:
    def __init__(self, store_directory: str) -> None:
        self.directory = f"{store_directory}/objects"
        self.drafts = f"{store_directory}/drafts"
        # Rewritten when damage is found, which makes every index check its objects again.
        self.damage_mark = f"{store_directory}/damage"
        # New objects wait here. Until it is committed, only this instance can read them.
        self.batch = Batch(self.drafts)

    def path(self, object_id: str) -> str:
        path = f"{self.directory}/{object_id[:2]}/{object_id[2:]}"
        return self.batch.waiting.get(path, path)

    def has(self, object_id: str) -> bool:
        try:
            return os.stat(self.path(object_id)).st_size > 0  # An empty file is damage.
        except FileNotFoundError:
            return False

    def write(self, data: bytes, kind: bytes = b"blob") -> str:
        content = b"%s %d\0%s" % (kind, len(data), data)
        object_id = _sha1(len(content), content).hexdigest()
        if not self.has(object_id):
            self.batch.write(self.path(object_id), _compressed(content))
            if len(self.batch.waiting) >= BATCH_OBJECTS:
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
        digest = _sha1(size)
        for block in _blob_blocks(fd, size):
            digest.update(block)
        if self.has(digest.hexdigest()):
            return digest.hexdigest()
        digest = _sha1(size)  # Again: the file may change between the two reads.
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
        digest = _sha1(BLOCK)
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
        except (FileNotFoundError, zlib.error):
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
    return _sha1(len(data), b"blob %d\0%s" % (len(data), data)).hexdigest()


def _sha1(size: int, start: bytes = b"") -> HASH:
    """A SHA-1 hasher. OpenSSL's is faster but takes 7 ms to load, so small input avoids it."""
    if size < BLOCK and _builtin_sha1 and "hashlib" not in sys.modules:
        return _builtin_sha1(start)
    import hashlib

    return hashlib.sha1(start, usedforsecurity=False)
