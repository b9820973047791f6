import logging
import sys

import pytest
from django.db import connection

from agents.actions.validation import validated_text
from agents.engine.history.events import record_event
from agents.faults import Fault
from agents.known_secrets import known_secrets, without_secrets
from agents.models import Event, Installation, Repository, Task
from daedalus_site.logs import MaskingFormatter

KEY = "key-from-the-environment"


@pytest.fixture(autouse=True)
def key(db, settings):
    settings.READ_ENVIRONMENT = lambda: {"OPENAI_API_KEY": KEY}


def test_keys_from_every_source_are_known_as_soon_as_they_are_set(settings):
    assert without_secrets("key-from-the-browser") == "key-from-the-browser"
    Installation(providers={"OPENAI_API_KEY": "key-from-the-browser"}).save()
    text = f"{KEY} key-from-the-browser {settings.SECRET_KEY}"
    assert without_secrets(text) == "[secret] [secret] [secret]"


def test_a_new_key_is_masked_though_a_slower_reader_still_saw_the_old_one(settings):
    def slower_reader(execute, *query):
        settings.READ_ENVIRONMENT = lambda: {"OPENAI_API_KEY": "the-key-from-before"}
        known_secrets(ask_database=False)
        return execute(*query)

    with connection.execute_wrapper(slower_reader):
        assert without_secrets(KEY) == "[secret]"


def test_masking_goes_on_while_the_settings_file_is_broken(settings):
    def broken():
        raise Fault("Line 1 cannot be read")

    without_secrets("")
    settings.READ_ENVIRONMENT = broken
    assert without_secrets(KEY) == "[secret]"


def test_what_a_person_types_is_masked_before_it_is_stored():
    assert validated_text(f"Use {KEY}", what="task") == "Use [secret]"


def test_an_event_from_outside_a_step_is_masked(admin_user):
    repository = Repository.objects.create(name="calc", path="calc")
    task = Task.objects.create(
        repository=repository, submitter=admin_user, text="Add", stored_cursor={}
    )
    record_event(task, Event.Kind.ERROR, f"Refused: {KEY}")
    assert Event.objects.get().message == "Refused: [secret]"


def test_a_log_record_is_masked_with_its_traceback_and_leaves_a_transaction_alone(
    django_assert_num_queries,
):
    try:
        raise ValueError(KEY)
    except ValueError:
        record = logging.LogRecord(
            "agents", logging.ERROR, "", 0, "sent %s", (KEY,), sys.exc_info()
        )
    with django_assert_num_queries(0):
        written = MaskingFormatter().format(record)
    assert written.startswith("sent [secret]\nTraceback")
    assert written.endswith("ValueError: [secret]")
