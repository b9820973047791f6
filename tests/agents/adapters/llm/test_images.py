import json

import pytest

from agents.adapters.chat.compaction import Kind, Part, plan_compaction
from agents.adapters.chat.images import MOST_IMAGES, with_images_read
from agents.adapters.llm import known_traits
from agents.adapters.providers.traits import ToolCalls, Traits, estimate_tokens
from tests.support.images import colors_of, image_bytes
from tests.support.model_server import MODELS, http_error, in_turn, say
from tests.support.model_wires.common import tool_call

STORE = {color: image_bytes(color) for color in ("red", "green", "blue")}


def image(key, width=40, height=30):
    facts = {"name": f"{key}.png", "media_type": "image/png", "width": width, "height": height}
    return {"key": key, **facts}


def attached(*images):
    return {"role": "user", "content": "See these.", "images": list(images)}


def read(*keys, turn=0):
    """A reply that reads these images, and its results."""
    ids = [f"call{turn:02}{at:03}" for at in range(len(keys))]
    asked = [tool_call(each, "read_file", '{"path": "a.png"}') for each in ids]
    results = [
        {"role": "tool", "tool_call_id": each, "content": "An image.", "images": [image(key)]}
        for each, key in zip(ids, keys, strict=True)
    ]
    return [{"role": "assistant", "content": "", "tool_calls": asked}, *results]


@pytest.fixture
def messages(opening):
    return [*opening, attached(image("red")), *read("green", "blue")]


def test_every_provider_gets_the_images_of_people_and_of_tools(ask, server, kind, messages):
    before = json.dumps(messages)

    ask(kind, messages, read_image=STORE.get)

    assert server.refusals == []
    assert colors_of(server.requests[0].images) == ["red", "green", "blue"]
    assert "green.png" in server.requests[0].text
    assert json.dumps(messages) == before


def test_a_model_that_writes_its_calls_as_text_gets_them_too(ask, server, messages):
    traits = {MODELS["openai"]: Traits(tool_calls=ToolCalls.TEXT)}

    ask("openai", messages, read_image=STORE.get, traits=traits)

    assert colors_of(server.requests[0].images) == ["red", "green", "blue"]


def test_claude_is_asked_to_cache_up_to_the_last_image(ask, server, messages):
    ask("anthropic", messages, read_image=STORE.get)

    *_, picture, last = server.requests[0].body["messages"][-1]["content"]
    assert picture["type"] == "image" and last["cache_control"] == {"type": "ephemeral"}


def test_the_table_or_ollama_says_which_models_see(server):
    def sees(model):
        return known_traits(model, server.environment("ollama")).sees_images

    models = ("claude-sonnet-5-5", "gpt-3.5-turbo", "openai/stand-in", "ollama:stand-in")
    assert [sees(model) for model in models] == [True, False, None, True]
    server.sees_images = False
    assert sees("ollama:stand-in") is False


@pytest.mark.parametrize(("wire", "known"), [("openai", False), ("openai", None), ("ollama", None)])
def test_a_model_that_cannot_see_is_told_so_and_so_is_the_caller(
    ask, server, messages, wire, known
):
    server.sees_images, told = False, []

    ask(
        wire,
        messages,
        read_image=STORE.get,
        traits={MODELS[wire]: Traits(sees_images=known)},
        on_images_unseen=lambda model, refusal: told.append((model, refusal and refusal.is_blind)),
    )

    [request] = server.requests
    assert request.text.count("is not shown: you cannot see images") == 3
    assert len(server.refusals) == (known is None)
    assert told == [(MODELS[wire], None if known is False else True)]


def test_an_objection_to_one_image_does_not_mark_the_model_as_blind(ask, server, messages):
    server.script = in_turn(http_error(400, "At most 1 image(s) may be provided"), say("Hello."))
    refusals = []

    ask("openai", messages, read_image=STORE.get, on_images_unseen=lambda _, r: refusals.append(r))

    assert [len(request.images) for request in server.requests] == [3, 0]
    assert not refusals[0].is_blind and "At most 1 image(s)" in refusals[0].cause


def test_of_too_many_images_the_oldest_results_give_way(ask, server, opening):
    looked_at = [m for turn in range(MOST_IMAGES + 2) for m in read("green", turn=turn)]
    messages = [*opening, attached(image("red")), *looked_at, *read("blue", turn=99)]

    ask("bedrock", messages, read_image=STORE.get)

    [request] = server.requests
    assert colors_of(request.images) == ["red", *["green"] * (MOST_IMAGES - 2), "blue"]
    assert request.text.count("use read_file with attachment://green") == 4


def test_a_request_holds_only_so_many_bytes_of_images_and_none_that_was_freed():
    store = dict.fromkeys("abc", bytes(5_000_000))

    [message] = with_images_read([attached(*map(image, "abcd"))], store.get, can_see=True)

    assert [each["key"] for each in message["images"]] == ["a", "b"]
    assert "c.png is not shown: there is no room" in message["content"]
    assert "d.png is not shown: it is not kept" in message["content"]


def test_images_count_by_their_pixels_and_give_way_in_a_small_context(opening):
    message = attached(image("red", 1500, 1000), image("blue", 1500, 1000))
    assert 4000 < estimate_tokens([message]) < 4400
    parts = [*(Part(each, Kind.OPENING) for each in opening), Part(message)]

    compaction = plan_compaction(parts, room=2000, refused=False, task="Fix it.")

    [shortened] = compaction.recent
    assert "images" not in shortened.message and "attachment://blue" in shortened.text
