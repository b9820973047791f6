import fcntl
import logging
import multiprocessing
import re
import threading
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from agents.engine.history.events import record_event
from agents.engine.locks import locked_task
from agents.flow.table import Phase
from agents.log_context import about_task, for_current_task, name_task
from agents.models import Event
from daedalus_site import log_handlers
from daedalus_site.log_handlers import Console, SharedFile
from daedalus_site.logs import LONGEST_RECORD, LineFormatter
from tests.support.rows import a_task, a_user, move

LINE = re.compile(r"\S+Z [A-Z]+ worker@\S+\[\d+\] task=(\d+|-) [\w.]+([:|]) (.*)")
KEY = "sk-a-key-that-no-log-may-hold"

logger = logging.getLogger("agents.example")
fork = multiprocessing.get_context("fork")


def a_log(path, most_bytes=10**6, backups=2):
    handler = SharedFile(path, most_bytes, backups)
    handler.setFormatter(LineFormatter("worker"))
    return handler


def a_record(text, *arguments):
    return logging.LogRecord("agents", logging.INFO, "", 0, text, arguments, None)


def lines_of(*files):
    text = "".join(file.read_text() for file in files)
    return [LINE.fullmatch(line).groups() for line in text.splitlines()]


@pytest.fixture
def logged(tmp_path, monkeypatch):
    """The task and the text of each line so far."""
    path = tmp_path / "daedalus.log"
    monkeypatch.setattr(logging.root, "handlers", [a_log(path)])
    return lambda: [(task, text) for task, _, text in lines_of(path)]


@examples(derandomize=True, max_examples=60, deadline=None)
@given(st.text(st.sampled_from("\n\r\x0b\x1b\x1e\x85\u2028\ud800a ") | st.characters()))
def test_no_text_can_start_a_record_of_its_own(text):
    formatter = LineFormatter("worker")
    forged = formatter.format(a_record("Approved."))
    with about_task(7):
        written = formatter.format(a_record("%s\n%s", text, forged))

    first, *others = [LINE.fullmatch(line) for line in written.encode().decode().splitlines()]
    assert first.group(1, 2) == ("7", ":")
    assert {line.group(1, 2) for line in others} == {("7", "|")}
    assert "\x1b" not in written


def test_a_long_record_is_masked_before_it_is_cut(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    text = "x" * (LONGEST_RECORD // 2 - 20) + KEY + "\n" * 10**5 + "The cause."

    written = LineFormatter("worker").format(a_record(text))

    assert KEY[:10] not in written
    assert written.endswith("The cause.") and len(written) < 100_000


def test_each_thread_logs_its_own_task_and_hands_it_to_its_helpers(logged):
    both_inside = threading.Barrier(2)

    def step(task_id):
        with about_task(task_id):
            both_inside.wait()
            helper = threading.Thread(target=for_current_task(logger.info), args=[f"of {task_id}"])
            helper.start()
            helper.join()

    other = threading.Thread(target=step, args=[1])
    other.start()
    step(2)
    other.join()
    name_task(3)
    logger.info("of none")

    assert sorted(logged()) == [("-", "of none"), ("1", "of 1"), ("2", "of 2")]


@pytest.mark.parametrize("path", ["/tasks/{}/", "/api/status?task={}", "/api/v1/tasks/{}/"])
def test_a_failed_request_names_its_task_and_the_next_does_not(
    db, client, logged, monkeypatch, path
):
    def fail(*arguments):
        raise ValueError("Broken")

    task = a_task(a_user("developer"))
    client.force_login(task.submitter)
    client.raise_request_exception = False
    monkeypatch.setattr("agents.models.Task.cursor", property(fail))

    assert client.get(path.format(task.pk)).status_code == 500
    logger.info("Later")

    *failure, later = logged()
    assert {task_id for task_id, _ in failure} == {str(task.pk)}
    assert (failure[-1][1], later) == ("ValueError: Broken", ("-", "Later"))


def test_a_tasks_life_is_logged_without_detail_or_what_was_rolled_back(
    db, logged, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        task = a_task(a_user("developer"))
        with locked_task(task.pk) as task:
            record_event(task, Event.Kind.TOOL, "read_file calc.py")
            record_event(task, Event.Kind.PERSON, "Use floats.\nAnd more.", actor="developer")
        with pytest.raises(ZeroDivisionError), locked_task(task.pk):
            move(task, Phase.COMPLETE).pk / 0

    told = ["phase: Coding", "person (developer): Use floats."]
    assert logged() == [(str(task.pk), text) for text in told]


@pytest.mark.parametrize("backups", [2, 100])
def test_processes_rotate_one_log_within_its_bounds_and_lose_only_the_oldest(tmp_path, backups):
    log = a_log(tmp_path / "log", most_bytes=4000, backups=backups)
    log.handle(a_record("parent 0"))

    def write(name):
        for number in range(100):
            log.handle(a_record(f"{name} {number}"))

    writers = [fork.Process(target=write, args=[name]) for name in "abc"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(log_handlers, "_LONGEST_WAIT_SECONDS", 60)
        for writer in writers:
            writer.start()
    for writer in writers:
        writer.join()

    older = sorted(tmp_path.glob("log.[0-9]*"), key=lambda file: -int(file.suffix[1:]))
    files = [*older, tmp_path / "log"]
    assert 2 <= len(older) <= backups and all(file.stat().st_size <= 4000 for file in files)
    texts = [text for *_, text in lines_of(*files)]
    assert (len(texts) == 301) == (backups == 100)
    for name in "abc":
        numbers = [int(text[2:]) for text in texts if text[0] == name]
        assert numbers == list(range(100 - len(numbers), 100))


def test_a_frozen_holder_of_the_lock_stops_nobody_and_a_killed_one_frees_it(tmp_path, monkeypatch):
    monkeypatch.setattr(log_handlers, "_LONGEST_WAIT_SECONDS", 0.05)
    log, held = a_log(tmp_path / "log", most_bytes=600), fork.Event()

    def hold():
        with (tmp_path / "log.lock").open("ab") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            held.set()
            time.sleep(600)

    holder = fork.Process(target=hold, daemon=True)
    holder.start()
    held.wait()
    for number in range(20):
        log.handle(a_record(f"Record {number}"))
    holder.kill()
    holder.join()
    log.handle(a_record("Afterwards"))

    assert lines_of(tmp_path / "log.1")[0][2] == "Record 0"
    assert (tmp_path / "log.1").stat().st_size <= 600
    assert [text for *_, text in lines_of(tmp_path / "log")] == ["Afterwards"]


@pytest.mark.parametrize("spoil", [Path.mkdir, lambda path: path.symlink_to("/dev/full")])
def test_a_log_that_cannot_be_written_is_reported_once_and_taken_up_again(tmp_path, capsys, spoil):
    path = tmp_path / "log"
    spoil(path)
    log = a_log(path)
    for _ in range(3):
        log.handle(a_record("Lost"))
    path.rename(tmp_path / "spoilt")
    log.handle(a_record("Kept"))

    assert capsys.readouterr().err.count("cannot be written") == 1
    assert [text for *_, text in lines_of(path)] == ["Kept"]


def test_a_record_that_cannot_be_formatted_does_not_spill_its_arguments(tmp_path, capsys):
    for handler in Console(), a_log(tmp_path / "log"):
        handler.handle(a_record("%d", KEY))

    complaint = capsys.readouterr().err
    assert "could not be logged" in complaint and KEY not in complaint
