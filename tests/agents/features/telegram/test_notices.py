from datetime import timedelta

from django.utils import timezone

from agents.actions.control import send_message
from agents.engine.history.lifecycle import ask, complete, interrupt
from agents.engine.locks import locked_task
from agents.features.telegram.bot import outbox
from agents.features.telegram.models import TelegramLink, TelegramMessage
from agents.flow.questions import ChoiceId, choice
from agents.flow.table import Phase
from agents.models import Approval, Event, Repository, Role, Task
from tests.support.gates import pending
from tests.support.rows import a_task, a_user, move
from tests.support.telegram_server import TOKEN


def finish(task, answer, intent):
    with locked_task(task.pk) as task:
        task.intent = intent
        complete(task, answer)


def test_a_reply_answers_its_own_question_and_no_later_one(phone):
    first, second = (a_task(phone.user, Phase.WAITING_FOR_INPUT) for _ in range(2))
    asked, _ = phone.news()
    assert "Which type?" in asked.text and "force_reply" in asked.request["reply_markup"]
    assert "Answered" in phone.says("Floats", reply_to=asked)
    assert first.notes.get().text == "Floats" and not second.notes.exists()

    first.notes.update(waiting=False)
    with locked_task(first.pk) as first:
        ask(first, "Which name?")
    said = phone.says("Integers", reply_to=asked)
    assert "no longer asks that" in said and "Which name?" in said
    assert first.notes.count() == 1


def out_of_budget(user):
    with locked_task(a_task(user, Phase.CODING).pk) as task:
        task.budget_request = {"question": "No room.", "tokens": 500}
        ask(task, "No room.", [choice(ChoiceId.GRANT, "Grant 500")])
    return task


def test_only_a_plain_yes_grants_a_budget(phone):
    out_of_budget(phone.user)
    assert "still waits" in phone.says("Why?", reply_to=phone.news()[0])
    assert "Answered" in phone.says("yes", reply_to=phone.last)
    assert Task.objects.get().granted_tokens == 500


def test_only_its_button_allows_an_outside_call(phone):
    with locked_task(a_task(phone.user, Phase.CODING).pk) as task:
        question = 'Call it?\n\n```json\n{"title": "<b>/stop</b>"}\n```'
        ask(task, question, [{"id": "allow_call_123456789", "label": "Allow this call"}])
    [asked] = phone.news()
    assert '{"title": "<b>/stop</b>"}' in asked.text
    assert "still waits" in phone.says("yes", reply_to=asked)
    assert "still waits" in phone.says(f"/resume_{task.pk}")
    assert "goes on" in phone.presses(phone.last, "Allow this call")


def test_each_failure_and_result_is_told_once(phone):
    task = a_task(phone.user, Phase.FAILED)
    assert ["The key was refused." in sent.text for sent in phone.news()] == [True]
    send_message(phone.user, task.pk, "A note changes nothing.")
    assert phone.news() == []
    move(move(task, Phase.CODING), Phase.FAILED)
    assert len(phone.news()) == 1
    finish(task, "Nothing needed to change.", "code")
    assert ["Nothing needed" in sent.text for sent in phone.news()] == [True]
    assert phone.news() == []


def test_an_answer_goes_to_the_chat_only_if_it_was_asked_there(phone, target):
    for intent, answer in (("research", "It is in calc.py:2."), ("status", "All is well.")):
        phone.says("Tell me about it")
        finish(Task.objects.first(), answer, intent)
        finish(a_task(phone.user, repo="other"), "Asked on the dashboard.", intent)
        assert [answer in sent.text for sent in phone.news()] == [True]


def test_people_hear_of_what_they_may_direct_and_a_new_link_is_not_flooded(phones):
    developer, maintainer = a_user("developer"), a_user("maintainer", Role.MAINTAINER)
    earlier = a_task(developer, Phase.WAITING_FOR_INPUT)
    a_task(developer, Phase.FAILED)
    own, theirs = phones.linked(developer), phones.linked(maintainer)
    assert f"#{earlier.pk} has a question" in own.last.text and "Linked" in theirs.last.text
    phones.of("viewer", Role.VIEWER)
    phones.of("colleague")

    a_task(developer, Phase.WAITING_FOR_APPROVAL)
    assert [sent.chat for sent in phones.round()] == [own.id, theirs.id]
    TelegramLink.objects.update(only_own_tasks=True)
    a_task(developer, Phase.FAILED)
    assert [sent.chat for sent in phones.round()] == [own.id]


def test_evaluations_and_fabrications_are_not_told(phones):
    admin = phones.of("admin", Role.ADMIN)
    a_task(admin.user, Phase.WAITING_FOR_APPROVAL, repo="trial")
    Repository.objects.update(is_throwaway=True)
    Approval.objects.create(type="fabrication", title="A tool")
    assert admin.news() == []


def test_secrets_are_masked_in_text_and_in_the_file(phones, phone):
    phones.environment["SOME_KEY"] = key = "a<key>&of-some-length"
    pending(phone.user, summary=f"{'x' * 4090}{key} {TOKEN}", diff=f"+{key}\n")
    diff, *parts = phone.news()
    assert diff.file[1] == b"+[secret]\n"
    assert "x[secret] [secret]" in "".join(part.text for part in parts)


def test_pruning_neither_repeats_old_news_nor_forgets_an_open_question(phone):
    for phase in (Phase.WAITING_FOR_INPUT, Phase.FAILED, Phase.COMPLETE):
        a_task(phone.user, phase, intent="code")
    question, _, _ = phone.news()
    long_ago = timezone.now() - timedelta(days=31)
    TelegramMessage.objects.update(created=long_ago)
    TelegramLink.objects.update(created=long_ago)
    Event.objects.update(time=long_ago)
    outbox.prune()
    assert TelegramMessage.objects.count() == 1
    assert phone.news() == []
    assert "Answered" in phone.says("Floats", reply_to=question)


def test_a_reply_to_an_answer_asks_more_of_the_same_task(phone, target):
    phone.says("Where is add?")
    task = Task.objects.get()
    task.steps.update(state="cancelled")
    finish(task, "In calc.py.", "research")
    assert "looking into that" in phone.says("Who calls it?", reply_to=phone.news()[0])
    assert task.notes.get().text == "Who calls it?" and Task.objects.get().is_running
    finish(task, "Nobody does.", "research")
    assert ["Nobody does." in sent.text for sent in phone.news()] == [True]


def test_a_choice_is_a_button_that_works_once_and_is_then_taken_away(phone):
    task = out_of_budget(phone.user)
    [asked] = phone.news()
    assert "goes on" in phone.presses(asked, "Grant 500")
    assert not TelegramMessage.objects.exclude(buttons=[]).exists()

    with locked_task(task.pk) as task:
        interrupt(task)
        ask(task, "No room.", [choice(ChoiceId.GRANT, "Grant 500")])
    phone.presses(asked, "Grant 500")
    assert (Task.objects.get().granted_tokens, Task.objects.get().is_waiting) == (500, True)
    assert "Stopped task" in phone.presses(phone.last, "Stop the task")


def test_resume_grants_only_what_the_chat_has_been_asked(phone):
    out_of_budget(phone.user)
    assert "still waits" in phone.says("/resume")
    assert Task.objects.get().granted_tokens == 0
    assert "goes on" in phone.says("/resume")
    assert Task.objects.get().granted_tokens == 500
