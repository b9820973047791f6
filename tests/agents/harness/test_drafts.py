"""Replies on their way to the page."""

import asyncio

from asgiref.sync import sync_to_async

from agents.actions.control import stop_task
from agents.adapters.chat.text_protocol import prose_and_tool
from agents.engine.messaging import wake
from agents.harness.drafts import settled
from agents.models.usage import OpenCall
from agents.queries.usage import draft_of
from agents.text.masking import Secrets
from tests.agents.live.test_socket import socket, token_of
from tests.support.model_server import DEFAULT_KEY, call, hang, in_turn


def test_no_beginning_of_a_secret_is_shown_wherever_the_stream_is_cut():
    values = ["sk-Zq81LmX0aa7QQ9", "Qorrect Horse Battery"]
    text = f"use key={values[0]} and {values[1]} now "

    shown = {settled(Secrets(values).masked(text[:n]), values) for n in range(len(text) + 1)}

    assert all("use key=[secret] and [secret] now ".startswith(each) for each in shown)
    assert "use key=[secret] and [secret] now " in shown


def test_a_call_that_is_being_written_as_text_shows_as_its_tool():
    assert prose_and_tool('Now.\n<tool_call>{"name": "edit_file", "ar') == ("Now.\n", "edit_file")


def test_only_a_socket_that_asks_sees_the_draft_and_it_goes_when_the_call_ends(site):
    begun = call("submit_intent", intent="code").but(
        text=f"With {DEFAULT_KEY} I ", ending="stalled"
    )
    task = site.submit(in_turn(begun), "Something")
    path = f"/ws?task={task.pk}"

    async def next_draft(opened, wanted):
        while True:
            message = await opened.receive_json_from(60)
            if message["type"] == "draft" and wanted(message["draft"]):
                return message["draft"]

    async def watch(headers):
        async with socket(f"{path}&drafts=1", headers) as page, socket(path, headers) as plain:
            working = asyncio.create_task(sync_to_async(site.step, thread_sensitive=False)())
            draft = await next_draft(page, lambda draft: draft["tool"])
            await sync_to_async(stop_task)(site.admin, task.pk)
            assert await sync_to_async(draft_of)(task.pk) is None
            await next_draft(page, lambda draft: draft is None)
            await working
            types = set()
            while not await plain.receive_nothing():
                types.add((await plain.receive_json_from())["type"])
            return draft, types

    draft, types = asyncio.run(watch(token_of(site.admin)))

    assert (draft["actor"], draft["text"]) == ("Router", "With [secret] I ")
    assert types == {"log", "status"}
    assert not OpenCall.objects.exists()
    assert "With" not in site.timeline(task)


def test_a_draft_goes_when_its_call_is_tried_again(site, monkeypatch):
    site.environment |= {"MODEL_TIMEOUT_SECONDS": "2", "MODEL_RETRY_SECONDS": "0.01"}
    task = site.submit(
        in_turn(hang(midway=True), call("submit_intent", intent="code")), "Something"
    )
    shown = []

    def look(topic, subject=0):
        if topic == wake.DRAFTS:
            shown.append((len(site.model.requests), draft_of(task.pk)))

    monkeypatch.setattr(wake, "wake", look)
    site.step()

    *_, last_words, before_the_retry = (draft for requests, draft in shown if requests == 1)
    assert (last_words["text"], before_the_retry) == ("I was about to ", None)
    assert shown[-1][1] is None
