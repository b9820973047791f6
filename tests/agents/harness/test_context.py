"""Models with a small context, or with no tool calling."""

import itertools
import json

import pytest

from agents.actions.control import send_message
from agents.actions.time_travel import fork_task, rewind_task
from agents.models import Entry
from agents.models.model_profiles import ModelProfile
from tests.support.model_server import call, calls, http_error, say
from tests.support.repositories import commit_files
from tests.support.team import finish, one_item, role_of, run

MODEL = "openai/stand-in"
NOTES = "I have read the first parts."


def is_summary(request):
    return "Your notes will replace" in request.system


def reading(site, count, summary=NOTES, refuses=lambda request: None):
    """A script whose coder reads so many files of about 1,500 tokens, and then finishes."""
    commit_files(
        site.repository, {f"p{n}.txt": f"part {n} {'é' * 45}\n" * 50 for n in range(count)}
    )
    reads = iter(call("read_file", path=f"p{number}.txt") for number in range(count))
    team = one_item(overrides={"coder": lambda request: next(reads, finish())})

    def script(request):
        if is_summary(request):
            return say(summary) if isinstance(summary, str) else summary
        return refuses(request) or team(request)

    return script


def tokens_of(request):
    return (len(request.text.encode()) + len(json.dumps(request.body.get("tools")))) // 4


def compactions(task):
    return task.entries.filter(kind=Entry.Kind.COMPACTION)


def test_near_the_limit_the_history_is_summarised_once_and_a_rewind_undoes_that(site):
    ModelProfile.objects.create(name=MODEL, context_tokens=14_000)
    task = site.work(site.submit(reading(site, 11)), until="code")
    send_message(site.admin, task.pk, "Name it minus.")
    before = site.checkpoint(task, "")
    task = site.work(task)

    asked = site.requests("coder")
    assert task.phase == "complete"
    assert max(map(tokens_of, site.model.requests)) < 14_000
    assert asked[-1].messages[:2] == asked[0].messages[:2]
    for words in (NOTES, "Name it minus.", "part 10"):
        assert words in asked[-1].text
    assert "part 0" not in asked[-1].text
    assert site.model.refusals == []
    new_prefixes = sum(
        b.messages[: len(a.messages)] != a.messages for a, b in itertools.pairwise(asked)
    )
    paid = task.calls.filter(purpose="compaction", role="coder_1").count()
    assert new_prefixes == paid == compactions(task).count() == 1

    rewind_task(site.admin, task.pk, before.pk)
    site.work(task)
    assert NOTES not in site.requests("coder")[-1].text


@pytest.mark.parametrize("summary", [http_error(400, "No."), "word " * 9000], ids=["fails", "long"])
def test_a_window_is_learnt_from_an_overflow_and_a_digest_stands_in_for_a_bad_summary(
    site, summary
):
    refused = []

    def refuses(request):
        if tokens_of(request) > 10_000:
            refused.append(request)
            return http_error(400, "This model's maximum context length is 10000 tokens.")
        return None

    task = site.start(reading(site, 12, summary, refuses))

    assert (task.phase, len(refused)) == ("complete", 1)
    assert compactions(task).count() > 1
    assert "- read_file(p0.txt) gave:" in site.requests("coder")[-1].text


def test_an_overflow_that_names_no_window_shrinks_even_the_latest_results(site):
    def script(request):
        if request.text.count("\n399\n") > 1:
            return http_error(400, "Too long.", code="context_length_exceeded")
        if len(request.messages) == 2:
            return calls(*(run(f"seq {n} 400") for n in range(3)))
        return finish()

    task = site.start(one_item(overrides={"coder": script}))

    assert task.phase == "complete"
    assert "Add subtract" in site.requests("coder")[-1].text


def test_a_prompt_that_can_never_fit_stops_the_task_with_one_sentence(site):
    task = site.start(lambda request: http_error(400, code="context_length_exceeded"))

    assert task.phase == "failed"
    assert f"what Planner must read is too long for {MODEL}" in task.error
    assert len(site.requests("planner")) <= 9


def test_a_model_with_no_tool_calling_is_refused_once_and_a_fork_goes_on_natively(site):
    team = one_item()

    def script(request):
        if request.model == "native":
            return team(request)
        if request.tools:
            return http_error(400, "stand-in does not support tools")
        request.tools = [line[3:] for line in request.system.splitlines() if line[:3] == "## "]
        written = (f'{{"name": "{n}", "arguments": {text}}}' for n, text in team(request).calls)
        return say("".join(f"<tool_call>{each}</tool_call>\n" for each in written))

    task = site.submit(script)
    assert site.gate(task).files == ["subtract.py"]
    assert sum("tools" in request.body for request in site.model.requests) == 1

    coded = site.checkpoint(task, "After coding")
    site.gate(fork_task(site.admin, task.pk, coded.pk, "Once more.", "openai/native"))
    native = next(r for r in site.model.requests if r.model == "native" and role_of(r) == "coder")
    assert native.messages[2]["tool_calls"][0]["function"]["name"] == "write_file"
    assert "<tool_call>" not in native.text
