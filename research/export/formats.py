"""Writes rows in each export format, with only a few of them in memory at a time."""

import json
from collections.abc import Iterable
from typing import IO, Any

from research.export.rows import Column, Row
from research.export.spreadsheet import csv_lines

_ROW_GROUP_BYTES = 2_000_000


def write_jsonl(file: IO[bytes], columns: dict[str, Column], rows: Iterable[Row]) -> None:
    # In ASCII, so that no reader takes a character of some text for the end of a line.
    file.writelines(f"{json.dumps(row)}\n".encode() for row in rows)


def write_csv(file: IO[bytes], columns: dict[str, Column], rows: Iterable[Row]) -> None:
    cells = ([_cell(row[name]) for name in columns] for row in rows)
    file.writelines(line.encode() for line in csv_lines(columns, cells))


def _cell(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


def write_parquet(file: IO[bytes], columns: dict[str, Column], rows: Iterable[Row]) -> None:
    import pyarrow
    from pyarrow import parquet

    schema = _schema(columns)
    with parquet.ParquetWriter(file, schema, compression="zstd", write_statistics=False) as writer:
        group, size = [], 0
        for row in rows:
            group.append(row)
            size += len(str(row))
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pyarrow.Table.from_pylist(group, schema))
                group, size = [], 0
        if group:
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


def _schema(columns: dict[str, Column]) -> Any:
    from pyarrow import bool_, int64, list_, schema, string, struct

    text = string()
    call = {"id": text, "type": text, "function": struct({"name": text, "arguments": text})}
    message = {"role": text, "content": text}
    with_calls = message | {"tool_calls": list_(struct(call)), "tool_call_id": text, "name": text}
    types = {
        Column.TEXT: text,
        Column.NUMBER: int64(),
        Column.FLAG: bool_(),
        Column.MESSAGES: list_(struct(message)),
        Column.MESSAGES_WITH_CALLS: list_(struct(with_calls)),
    }
    return schema({name: types[column] for name, column in columns.items()})


FORMATS = {"jsonl": write_jsonl, "parquet": write_parquet, "csv": write_csv}
