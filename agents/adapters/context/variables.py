"""A repository's image, variables and package mirrors, as a person types them."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from agents.refusals import Refusal
from agents.text.cleaning import UNSEEN, code_point
from agents.text.decoding import without_mark

ECOSYSTEMS = ("pip", "npm", "go", "cargo", "maven", "gem")
LONGEST = 20_000

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_RESERVED = ("HOME", "PATH", "PWD", "TMPDIR", "VIRTUAL_ENV")
_IMAGE = re.compile(
    r"([\w.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?", re.ASCII
)
# A user name or password, or a query that names a secret.
_CREDENTIALS = re.compile(
    r"://[^/\s]*@|://[^/\s:]*:(?!\d*/)\S*@|[?&;][\w-]{0,40}(token|key|secret|pass\w*|sig\w*)=",
    re.IGNORECASE,
)
# A URL of the sandbox's own loopback, where no password is a secret.
_LOOPBACK_URL = re.compile(
    r"://(?:[^/\s@]*@)?(?:localhost|127(?:\.\d{1,3}){3}|\[::1\])(?::\d+)?"
    r"(?:[/?](?:(?!://|host(?:addr)?=)[^\s,])*)?(?=\s|$|,\s*[\w+]+://|,\s)",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""(["'])(.*?)\1\s*(?:#.*)?""")


def parse_variables(text: str) -> dict[str, str]:
    """Parse NAME=value lines, or raise Refusal. No error repeats a value, which may be secret."""
    variables: dict[str, str] = {}
    for line, name, value in _assignments(text, "NAME=value"):
        _add(variables, line, name, value)
    return variables


def variable_problem(name: str, value: str) -> str:
    """Why commands cannot have this variable, as the rest of a sentence. Empty if they can."""
    if not _NAME.fullmatch(name):
        return "must give its variable a name of letters, digits and _."
    if name in _RESERVED:
        return f"sets {name}, which the sandbox sets itself: remove it."
    if unseen := UNSEEN.search(value):
        return f"holds the invisible {code_point(unseen[0])}: remove it."
    if _CREDENTIALS.search(_LOOPBACK_URL.sub("", value)):
        return "has a URL with credentials, which agents would see: leave them out."
    return ""


def parse_mirrors(text: str) -> dict[str, str]:
    mirrors: dict[str, str] = {}
    for line, name, url in _assignments(text, "pip=https://mirror.example/simple"):
        if name.lower() not in ECOSYSTEMS:
            raise Refusal(f"Line {line} names {name}: use one of {', '.join(ECOSYSTEMS)}.")
        if not _is_plain_url(url):
            raise Refusal(f"Line {line} needs one http or https address, with no query.")
        _add(mirrors, line, name.lower(), url)
    return mirrors


def check_image(name: str) -> None:
    if name and not _IMAGE.fullmatch(name):
        raise Refusal("That is no image name: write one such as python:3.12, in lower case.")


def _assignments(text: str, example: str) -> Iterator[tuple[int, str, str]]:
    """Reads what a .env file would hold, with no expansion and one line for each value."""
    if len(text) > LONGEST:
        raise Refusal(f"That is more than {LONGEST:,} characters: put the data in a file instead.")
    for line, raw in enumerate(re.split(r"\r\n?|\n", without_mark(text)), 1):
        if not (content := raw.strip()) or content.startswith("#"):
            continue
        name, equals, value = re.sub(r"^export\s+", "", content).partition("=")
        if not equals or not _NAME.fullmatch(name := name.strip()):
            raise Refusal(
                f"Line {line} must read like {example}, with a name of letters, digits and _."
            )
        value = _unquoted(value, line)
        if problem := variable_problem(name, value):
            raise Refusal(f"Line {line} {problem}")
        yield line, name, value


def _unquoted(value: str, line: int) -> str:
    if quoted := _QUOTED.fullmatch(value.strip()):
        return quoted[2]
    if value.lstrip().startswith(("'", '"')):
        raise Refusal(f"Line {line} opens a quote: close it at the end of that line.")
    return re.split(r"\s#", value, maxsplit=1)[0].strip()


def _add(values: dict[str, str], line: int, name: str, value: str) -> None:
    if values.setdefault(name, value) != value:
        raise Refusal(f"Line {line} gives {name} a second value: keep one.")


def _is_plain_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(is_address) and not re.search(r"""[\s?#@"'<>\\]|\$\{""", url)
