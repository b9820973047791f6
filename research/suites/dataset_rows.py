"""Streams the rows of a data set, on the hub or in a folder, and those of a single file."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from django.conf import settings

from agents.refusals import Refusal
from agents.text.cleaning import headline
from research.suites.rows import bad_row

_BATCH_ROWS = 32
_BUFFER_BYTES = 65_536
_SAVED = ("state.json", "dataset_dict.json")  # By `save_to_disk`.


def is_dataset_folder(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in (*_SAVED, "*.parquet", "*/*.parquet"))


def dataset_rows(name: str, split: str) -> Iterator[tuple[int, object]]:
    """Stream a data set's rows. `name` is its name on the hub, or a folder's absolute path."""
    is_local = Path(name).is_absolute()

    def rows() -> Iterator[object]:
        datasets = _datasets()
        if is_local and any(Path(name, marker).exists() for marker in _SAVED):
            saved = datasets.load_from_disk(name)
            yield from saved[split] if isinstance(saved, dict) else saved
            return
        with tempfile.TemporaryDirectory(prefix="daedalus-suite-") as cache:
            yield from datasets.load_dataset(name, split=split, streaming=True, cache_dir=cache)

    if is_local:
        return _numbered(rows(), f"{name} gave no split {split!r}", "name one of its files")
    problem = f"{name} is no file or folder here, and the hub gave no split {split!r} of it"
    return _numbered(rows(), problem, "check the name, or download it and name the file")


def text_lines(path: Path, encoding: str) -> Iterator[str]:
    """Stream a file's lines. Bytes that are not UTF-8 become surrogates, and spoil one line."""
    is_utf_8 = encoding.startswith("utf-8")
    with tempfile.TemporaryDirectory(prefix="daedalus-suite-") as cache:
        # `datasets` would take a name with [, * or :: for a pattern.
        (link := Path(cache, "suite.txt")).symlink_to(path)
        rows = _datasets().load_dataset(
            "text",
            data_files=str(link),
            split="train",
            streaming=True,
            cache_dir=cache,
            chunksize=_BUFFER_BYTES,
            encoding="latin-1" if is_utf_8 else encoding,  # Which keeps every byte as it is.
            encoding_errors="replace",
        )
        for line in (row["text"] for row in rows):
            yield line.encode("latin-1").decode(errors="surrogateescape") if is_utf_8 else line


def parquet_rows(path: Path) -> Iterator[tuple[int, object]]:
    """Stream rows with Arrow itself, since `datasets` holds a row group, often the whole file."""

    def rows() -> Iterator[object]:
        from pyarrow.parquet import ParquetFile

        with ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                yield from batch.to_pylist()

    return _numbered(rows(), f"{path} cannot be read as Parquet", "write the file again")


def _datasets() -> ModuleType:
    # A data set's card goes there whatever `cache_dir` says. It is read at import.
    os.environ.setdefault("HF_HUB_CACHE", str(settings.DAEDALUS_HOME / "hub"))
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # Or a local file's use is reported too.
    return datasets


def _numbered(rows: Iterator[object], problem: str, fix: str) -> Iterator[tuple[int, object]]:
    number = 0
    try:
        for number, row in enumerate(rows, 1):
            yield number, row
    except Exception as error:  # Those of Arrow, the hub and HTTP have no base in common.
        cause = headline(str(error), 200).rstrip(".") or type(error).__name__
        if not number:
            raise Refusal(f"{problem} ({cause}): {fix}.") from error
        rest = f"and those after it cannot be read ({cause}): get the suite again."
        yield number + 1, bad_row(number + 1, "", rest)
