import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from agents.faults import Fault
from agents.features.telegram.bot.formatting import Block, as_messages, as_plain_text, prose, units
from agents.features.telegram.queries import allowed_telegram_ids, bot_address
from tests.support.telegram_server import rendered

_RUNS = st.tuples(
    st.sampled_from(["x", "😀", "<b>", "&amp;", "</pre>", "word ", "line\n", "\n", " ", "é"]),
    st.sampled_from([1, 2, 700, 2047, 2048, 4095, 4096, 4097]),
).map(lambda run: run[0] * run[1])
_BLOCKS = st.builds(
    Block, st.lists(_RUNS, max_size=3).map("".join), st.sampled_from(["", "b", "pre"])
)


@examples(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(_BLOCKS, max_size=4))
def test_any_text_arrives_whole_and_as_text_in_messages_that_fit(blocks):
    messages = as_messages(blocks)
    read = [rendered(message) for message in messages]
    assert all(0 < units(text) <= 4096 for text in read)
    assert "".join("".join(read).split()) == "".join("".join(b.text for b in blocks).split())
    assert list(map(as_plain_text, messages)) == read


def test_a_message_is_filled_to_the_limit_and_cut_between_lines():
    assert as_messages([Block("😀" * 2048)]) == ["😀" * 2048]
    assert as_messages([Block("x" + "😀" * 2048)]) == ["x" + "😀" * 2047, "😀"]
    line = "a b " * 700
    assert as_messages([Block(f"{line}\n{line}", "pre")]) == [f"<pre>{line}</pre>"] * 2


def test_fenced_code_keeps_its_indentation():
    assert as_messages(prose("Use:\n```python\n  a < b\n```\nDone.")) == [
        "<blockquote>Use:</blockquote>\n\n<pre>  a &lt; b</pre>\n\n<blockquote>Done.</blockquote>"
    ]


@pytest.mark.parametrize("written", ["1,22", " 1, 22, ", "1 22", "1;22", "[1, 22]", '"1","22"'])
def test_the_allowed_ids_are_read_however_they_are_listed(settings, written):
    settings.READ_ENVIRONMENT = {"TELEGRAM_ALLOWED_USER_IDS": written}.copy
    assert allowed_telegram_ids() == {1, 22}


@pytest.mark.parametrize("word", ["@name", "*", "-100123", "1.5", "²"])
def test_anything_but_an_id_in_the_list_is_named(settings, word):
    settings.READ_ENVIRONMENT = {"TELEGRAM_ALLOWED_USER_IDS": f"1,{word}"}.copy
    with pytest.raises(Fault) as raised:
        allowed_telegram_ids()
    assert f"has {word!r}" in str(raised.value)


@pytest.mark.parametrize(
    ("written", "url"),
    [
        ("", "https://api.telegram.org"),
        ("http://127.0.0.1:81/", "http://127.0.0.1:81"),
        ("http://127.0.0.1:81/bot", "http://127.0.0.1:81"),
        ("http://127.0.0.1:81/relay/bot/", "http://127.0.0.1:81/relay"),
        ("http://bot", "http://bot"),
    ],
)
def test_the_address_may_end_in_bot_or_not(settings, written, url):
    settings.READ_ENVIRONMENT = {"TELEGRAM_BOT_TOKEN": " 1:a ", "TELEGRAM_API_URL": written}.copy
    assert (bot_address().url, bot_address().token) == (url, "1:a")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TELEGRAM_BOT_TOKEN", ""),
        ("TELEGRAM_BOT_TOKEN", "1:a b/c"),
        ("TELEGRAM_API_URL", "127.0.0.1:81"),
        ("TELEGRAM_API_URL", "http://127.0.0.1:port"),
    ],
)
def test_a_setting_that_cannot_work_is_named(settings, name, value):
    settings.READ_ENVIRONMENT = {"TELEGRAM_BOT_TOKEN": "1:a", name: value}.copy
    with pytest.raises(Fault, match=name):
        bot_address()
