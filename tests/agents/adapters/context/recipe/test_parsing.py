import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.adapters.context.recipe.parsing import LARGEST_BYTES, parse_recipe
from agents.adapters.context.recipe.values import COMMANDS, McpServer, Recipe
from agents.adapters.context.recipe.writing import recipe_text
from agents.adapters.context.variables import parse_variables
from agents.adapters.servers.declared import Service
from agents.refusals import Refusal
from agents.text.masking import Secrets, secrets_in
from agents.text.yaml_files import BrokenFile

WHOLE = """\
setup: uv sync            # a comment
lint: none
test:
  - pytest
  - npm test
image: python:3.10
variables: {DEBUG: no, VERSION: 3.10, EMPTY: , TITLE: Café}
services:
  - postgres:16
  - {name: redis, port: 6380}
  - {name: mail, run: "python -m aiosmtpd -n", ready: "nc -z 127.0.0.1 1025"}
prepare: |
  alembic upgrade head
  python seed.py
mcp:
  docs: {command: "docs-server --stdio"}
"""
MEANT = Recipe(
    commands={"setup": "uv sync", "lint": "", "test": "pytest\nnpm test"},
    image="python:3.10",
    variables={"DEBUG": "no", "VERSION": "3.10", "EMPTY": "", "TITLE": "Café"},
    services=(
        Service("postgres", "16"),
        Service("redis", port=6380),
        Service("mail", run="python -m aiosmtpd -n", ready="nc -z 127.0.0.1 1025"),
    ),
    prepare="alembic upgrade head\npython seed.py",
    mcp={"docs": McpServer("docs-server --stdio")},
)


@given(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r", "  \n", "\t\r\n"]),
    st.sampled_from([" ", "\N{NO-BREAK SPACE}"]),
    st.sampled_from(["", "---\n", "\n# How it runs\n"]),
)
def test_it_reads_the_same_however_it_is_saved(encoding, ending, space, start):
    saved = (start + WHOLE).replace(" ", space).replace("\n", ending)
    assert parse_recipe(saved.encode(encoding)) == MEANT


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n"])
def test_an_empty_file_leaves_all_to_detection(text):
    assert parse_recipe(text.encode()) == Recipe()


@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        ("test: a\nservces: [redis]", 2, "write `services`"),
        ("env: {A: b}", 1, "write `variables`"),
        ("test: a\nlint: b\ntest: c", 3, "on line 1 too"),
        ("lint: a\ntest:", 2, "or `none`"),
        ("test: echo a: b", 1, "check quotes and colons"),
        ("test: {a: b}", 1, "put it in quotes"),
        ("test: !grep a b", 1, "put it in quotes"),
        ("test: ! grep a b", 1, "put it in quotes"),
        ("test: \u201cpytest\u201d", 1, "straight"),
        ("test: py\u200btest", 1, "U+200B"),
        ("- test", 1, "`test: pytest`"),
        ("image: Python 3", 1, "python:3.12"),
        ("services: postgres", 1, "[postgres, redis]"),
        ("services:\n- redis\n- postgresql", 3, "write `postgres`"),
        ("services:\n- redis\n- redis", 3, "listed twice"),
        ("services:\n- mysql\n- mariadb", 3, "another `port`"),
        ("services:\n- name: redis\n  prot: 1", 3, "write `port`"),
        ("services:\n- name: redis\n  port: 80", 3, "1024"),
        ("services:\n- name: redis\n  image: intranet:5000/redis", 3, "use a tag of redis"),
        ("services:\n- {run: a}", 2, "has no name"),
        ("services:\n- {name: ../a, run: a}", 2, "letters and digits"),
        ("variables:\n  A: b\n  PATH: /x", 3, "sets PATH"),
        ("variables:\n  A: https://me:pw@example.org", 2, "credentials"),
        ("variables:\n- A=b", 2, "{NAME: value}"),
        ("mcp:\n  docs: {url: x}", 2, "command, variables"),
        ("mcp:\n  a__b: {command: x}", 2, "single - or _"),
        ("#" * (LARGEST_BYTES + 1), 1, "64,000 bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_named_with_its_line_and_fix(text, line, fix):
    with pytest.raises(BrokenFile) as raised:
        parse_recipe(text.encode())
    assert (raised.value.line, fix in str(raised.value)) == (line, True), raised.value


@given(st.integers(0, len(WHOLE)), st.integers(0, 9), st.text("-:{}[]&*!|>'\"\n\t a0", max_size=5))
def test_any_slip_gives_a_recipe_or_a_named_mistake(at, dropped, typed):
    text = WHOLE[:at] + typed + WHOLE[at + dropped :]
    try:
        assert isinstance(parse_recipe(text.encode()), Recipe)
    except BrokenFile as broken:
        assert 1 <= broken.line <= text.count("\n") + 2


_VALUES = st.text("ab1.:#'\"{}[]!&*|$\\é \n-~", max_size=12)


@given(
    st.dictionaries(st.sampled_from(COMMANDS), _VALUES.map(str.strip)),
    st.dictionaries(st.sampled_from(["A", "NO", "null"]), _VALUES),
)
def test_what_is_written_reads_back(commands, variables):
    recipe = Recipe(commands, MEANT.image, variables, MEANT.services, "", MEANT.mcp)
    assert parse_recipe(recipe_text(recipe).encode()) == recipe


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://postgres:postgres@localhost/app",
        "redis://:pass@127.0.0.1:6379/0",
        "mysql://root:root@[::1]",
        "jdbc:postgresql://localhost/app?user=a&password=b",
    ],
)
def test_a_login_to_the_sandboxs_own_loopback_is_no_secret(url):
    assert parse_variables(f"URL={url}") == {"URL": url}
    assert parse_recipe(f"variables:\n  URL: {url}".encode()).variables == {"URL": url}
    # The server's own URL is still masked, unless its password is a stock one.
    is_masked = Secrets(secrets_in({"DATABASE_URL": url})).masked(url) != url
    assert is_masked == (":pass@" in url)


@pytest.mark.parametrize(
    "url",
    [
        "postgres://a:pw@localhost.example.org/app",
        "postgres://localhost:pw@example.org/app",
        "postgres://a:pw@localhost:5432,example.org/app",
        "postgres://a:pw@localhost/app?host=example.org",
        "http://localhost/?next=https://a:pw@example.org",
    ],
)
def test_a_login_that_only_looks_local_is_refused(url):
    with pytest.raises(Refusal, match="credentials"):
        parse_variables(f"URL={url}")
