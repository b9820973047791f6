import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.sandbox.output import HEAD, TAIL, BoundedOutput
from agents.text.cleaning import clipped
from agents.text.masking import Secrets, secrets_in

KEY = 'k3y/with+odd "signs" é and 0123456789'
SECRETS = Secrets([KEY])


def masked(text, **environment):
    return Secrets(secrets_in(environment)).masked(text)


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("OPENAI_API_KEY", " a-long-enough-key\n", "a-long-enough-key"),
        ("PGPASSWORD", "hunter2", "hunter2"),
        ("DAEDALUS_DATABASE_URL", "postgres://app:p%40ss1word@db/app", "p@ss1word"),
        ("DAEDALUS_REDIS_URL", "redis://:s3cr@t-pw@cache:6379/0", "s3cr@t-pw"),
        ("https_proxy", "me:pr0xy-pw@proxy:3128", "pr0xy-pw"),
        ("GITLAB_URL", "https://a-token-in-place-of-a-name@git", "a-token-in-place-of-a-name"),
        ("OPENAI_BASE_URL", "https://llm/v1?api-key=0a1b2c3d&v=2", "0a1b2c3d"),
    ],
)
def test_a_secret_is_found_wherever_a_setting_holds_it(name, value, secret):
    assert masked(f"with {secret}.", **{name: value}) == "with [secret]."


def test_a_password_that_is_an_ordinary_word_is_masked_only_in_its_url():
    url = "postgres://app:postgres@db/app"
    assert masked(f"postgres at {url}", URL=url) == "postgres at postgres://app[secret]/app"


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "[::1]"])
def test_on_loopback_only_a_stock_password_is_no_secret(host):
    own, stock = (f"postgres://app:{word}@{host}/app" for word in ("tulip", "postgres"))
    assert masked(f"{own} {stock}", A=own, B=stock) == f"postgres://app[secret]/app {stock}"


def test_ordinary_text_is_left_alone():
    text = "test ollama 100000 true /etc/keys/deploy shunter22 git@host"
    environment = {"A_KEY": "test", "B_KEY": "ollama", "TOKEN_LIMIT": "100000", "C_KEY": ""}
    environment |= {"KEY_FILE": "/etc/keys/deploy", "PASSWORD": "hunter2", "U": "ssh://git@host"}
    assert masked(text, **environment) == text


def test_a_key_of_many_lines_is_masked_without_joining_them():
    lines = ["-----BEGIN KEY-----", "a1" * 32, "b2" * 32]
    shown = masked("\n".join(f"+{line}" for line in lines), APP_KEY="\n".join(lines))
    assert shown == "+-----BEGIN KEY-----\n+[secret]\n+[secret]"


@pytest.mark.parametrize("encode", [quote, quote_plus, json.dumps, repr])
def test_an_escaped_secret_is_masked(encode):
    assert SECRETS.masked(encode(KEY)).strip("'\"") == "[secret]"


@pytest.mark.parametrize("user", ["", "a:", "git:"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_a_secret_inside_base64_is_masked(user, encode):
    before, after = SECRETS.masked(encode(f"{user}{KEY}".encode()).decode()).split("[secret]")
    assert len(before) <= 2 * len(user)
    assert len(after) <= 3


@pytest.mark.parametrize("kept", range(4, len(KEY), 4))
def test_a_secret_cut_in_two_leaves_neither_piece(kept):
    output = BoundedOutput()
    output.add(f"{'~' * (HEAD - kept)}{KEY}~{KEY}{'~' * (TAIL - kept)}".encode())
    for text in (output.text(), clipped(f"{KEY}~{KEY}", 2 * kept)):
        head, _, tail = SECRETS.masked(text).strip("~").split("\n")
        assert head == tail == "[secret]"


def test_secrets_that_overlap_are_both_masked():
    assert Secrets(["first-0123456", "0123456-second"]).masked("first-0123456-second") == "[secret]"


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(), min_size=1, max_size=4))
def test_only_the_secret_changes_and_only_once(texts):
    texts = [f"<{text}>" for text in texts]
    once = SECRETS.masked(KEY.join(texts))
    assert once == "[secret]".join(texts) == SECRETS.masked(once)


def test_the_key_inside_googles_credentials_is_a_secret_and_their_path_is_not():
    line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQ"
    fields = {
        "private_key": f"-----BEGIN-----\n{line}\n-----END-----\n",
        "token_uri": "https://a.b",
    }
    assert secrets_in({"VERTEXAI_CREDENTIALS": json.dumps(fields)}) == {line}
    assert secrets_in({"GOOGLE_APPLICATION_CREDENTIALS": "/etc/daedalus/account.json"}) == set()
