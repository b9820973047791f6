import asyncio
import csv
import errno
import io
import json
import os
import tracemalloc

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.actions.approvals import decide_approval
from agents.models import AuditRecord, Role
from research.export import exporting, formats, pairs, selection
from research.export.exporting import Export, download, write_export
from research.export.spreadsheet import csv_lines
from tests.agents.web.pages import client_of, words
from tests.support.histories import hand_in, say, use
from tests.support.planned_tasks import open_gate

LOADERS = {"jsonl": "json", "parquet": "parquet", "csv": "csv"}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """As a user would, but a row at a time, so that the first alone decides the schema."""
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)

    def load(file):
        ending = file.suffix[1:]
        options = {} if ending == "parquet" else {"chunksize": 1}
        places = {"data_files": str(file), "cache_dir": tmp_path / "cache"}
        return datasets.load_dataset(LOADERS[ending], split="train", **places, **options)

    return load


def export(file, *options):
    call_command("export", "--out", str(file), *options, stderr=io.StringIO())
    return file


def test_datasets_loads_each_format_with_one_schema_whatever_comes_first(new_task, load, tmp_path):
    use(new_task(), "list_files", {}, "")
    rich = hand_in(new_task(text='=1+1\n"é", \u2028'), "a\r\nb", {"args": ["log"], "limit": 1})
    use(rich, "list_files", {"args": "log", "limit": {"deep": [None, 1.5]}})
    say(rich, "user", "Go on.", words="Go on.")
    rich.save()
    decide_approval(rich.submitter, open_gate(rich).pk, approved=True, comment="Fine.")

    lines, parquet, table = (load(export(tmp_path / f"all.{ending}")) for ending in LOADERS)
    assert lines.features == parquet.features and lines.to_list() == parquet.to_list()
    assert [row["outcome"] for row in lines] == ["none", "approved"]
    assert table.column_names == lines.column_names
    assert list(map(json.loads, table["messages"])) == list(lines["messages"])
    assert (lines[1]["request"], table[1]["request"]) == (rich.text, f"'{rich.text}")
    assert list(table["task_id"]) == list(lines["task_id"])


def test_datasets_loads_pairs_in_each_format(new_task, load, tmp_path, monkeypatch):
    monkeypatch.setattr(pairs, "_diff", lambda *arguments: "-x = 0\n")  # These trees are made up.
    task = hand_in(new_task())
    task.checks.create(tree="2" * 40, kind="test", outcome="failed")
    use(task, "finish", {"summary": "Mended."})
    decide_approval(task.submitter, open_gate(task).pk, approved=True)

    files = (export(tmp_path / f"pairs.{ending}", "--kind", "pairs") for ending in LOADERS)
    lines, parquet, table = map(load, files)
    assert lines.features == parquet.features and lines.to_list() == parquet.to_list()
    assert lines[0]["rejected"] == [{"role": "assistant", "content": "-x = 0\n"}]
    assert (table[0]["rejected_by"], json.loads(table[0]["chosen"])) == (
        "command",
        lines[0]["chosen"],
    )


def test_an_export_with_no_rows_says_why_and_gives_no_file(new_task, tmp_path):
    client, file = client_of(Role.VIEWER), tmp_path / "earlier.csv"
    file.write_text("earlier")

    def assert_refused(why, kind="trajectories", **filters):
        with pytest.raises(CommandError, match=why):
            export(file, "--kind", kind, *(f"--{name}={each}" for name, each in filters.items()))
        page = client.get("/export/", {"kind": kind, "format": "csv", **filters})
        api = client.get(f"/api/v1/export/{kind}.csv", filters)
        assert (page.status_code, api.status_code, file.read_text()) == (404, 404, "earlier")
        assert why in words(page) and "Download" in words(page) and why in api.json()["detail"]

    assert 'href="/export/"' in client.get("/evaluations/").text
    assert_refused("Run a task first")
    task = new_task()
    assert_refused("no agent has worked on these tasks")
    hand_in(task)
    assert_refused("was sent back and then approved", "pairs")
    assert_refused("an earlier day", since="2999-01-01")
    assert not AuditRecord.objects.filter(action="Exported").exists()


@pytest.mark.parametrize("ending", LOADERS)
def test_a_failed_export_leaves_the_earlier_file_and_no_other(
    new_task, tmp_path, monkeypatch, ending
):
    hand_in(new_task())
    (folder := tmp_path / "out").mkdir()
    file = export(folder / f"set.{ending}")
    before, rows = file.read_bytes(), exporting._rows

    def until_the_disk_is_full(*arguments):
        yield from rows(*arguments)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    hand_in(new_task())
    monkeypatch.setattr(exporting, "_rows", until_the_disk_is_full)
    with pytest.raises(CommandError, match="No space left"):
        export(file)
    assert (list(folder.iterdir()), file.read_bytes()) == ([file], before)
    assert file.stat().st_mode & 0o777 == 0o600
    assert client_of(Role.VIEWER).get(f"/api/v1/export/trajectories.{ending}").status_code == 503


@pytest.mark.parametrize(
    ("name", "options", "why"),
    [
        ("set.txt", [], "give --format"),
        ("missing/set.csv", [], "No such file"),
        (".", ["--format", "csv"], "not a plain file"),
        ("set.csv", ["--user", "nobody"], "nobody"),
        ("set.csv", ["--repo", "gone"], "no repository gone"),
        ("set.csv", ["--since", "May"], "YYYY-MM-DD"),
    ],
)
def test_the_command_names_what_is_wrong(new_task, tmp_path, name, options, why):
    with pytest.raises(CommandError, match=why):
        export(tmp_path / name, *options)


def test_command_page_and_api_give_the_same_file_with_the_caller_s_permissions(
    new_task, capsysbinary
):
    hand_in(new_task())
    client, outsider = client_of(Role.VIEWER), client_of(Role.NONE)
    query, address = (
        {"kind": "trajectories", "format": "jsonl"},
        "/api/v1/export/trajectories.jsonl",
    )
    call_command("export", "--user", "viewer")
    printed = capsysbinary.readouterr().out
    page = client.get("/export/", query)
    api = client.get(address, headers={"Accept": "text/plain"})
    assert printed == page.getvalue() == api.getvalue() and printed.count(b"\n") == 1
    assert page["Content-Disposition"] == 'attachment; filename="trajectories.jsonl"'
    assert "calc" in words(client.get("/export/"))

    with pytest.raises(CommandError, match="nothing to export"):
        call_command("export", "--user", outsider.user.username)
    page = outsider.get("/export/", query)
    assert page.status_code == outsider.get(address).status_code == 404
    assert "calc" not in words(page)
    assert AuditRecord.objects.filter(action="Exported", username="viewer").count() == 3
    for query in ({"since": "May"}, {"repository": "calc"}):
        assert client.get("/api/v1/export/pairs.csv", query).status_code == 400


def test_the_web_server_gets_a_download_in_blocks(new_task):
    task = hand_in(new_task(), "x" * 600_000)
    response = download(task.submitter, Export("trajectories", "jsonl"))

    async def sizes():
        return [len(block) async for block in response]

    blocks = asyncio.run(sizes())
    assert max(blocks) < 100_000 and sum(blocks) == int(response["Content-Length"])


@pytest.mark.parametrize("ending", LOADERS)
def test_memory_does_not_grow_with_the_number_of_tasks(new_task, tmp_path, monkeypatch, ending):
    monkeypatch.setattr(selection, "_BATCH", 2)
    monkeypatch.setattr(formats, "_ROW_GROUP_BYTES", 400_000)
    peaks = []
    for more in (1, 3, 12):  # The first only warms up.
        for _ in range(more):
            hand_in(new_task(), "x" * 200_000)
        tracemalloc.start()
        with (tmp_path / "set").open("wb") as file:
            rows = write_export(None, Export("trajectories", ending), file)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert rows == 16 and peaks[2] < peaks[1] * 1.3


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text('=+-@\uff1d \t\r\n",;a1'), min_size=1))
def test_no_text_becomes_a_formula_and_none_is_lost(texts):
    written = "".join(csv_lines(texts, [texts]))
    for row in csv.reader(io.StringIO(written, newline="")):
        assert [cell.removeprefix("'") for cell in row] == texts
        assert not any(cell.lstrip()[:1] in list("=+-@\uff1d") for cell in row)


def test_numbers_stay_numbers_in_a_spreadsheet():
    assert list(csv_lines(["n"], [[-1, -0.5, None]])) == ['"n"\r\n', '-1,-0.5,""\r\n']
