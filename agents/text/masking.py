"""Which settings are secret, and keeping them out of text in the forms that programs print."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, quote_plus, unquote

MASK = "[secret]"

_SECRET_NAME = re.compile(r"(?:KEY|TOKEN|_PASS|_PWD|_PAT)(?:_|$)|SECRET|PASSWORD|PASSWD|PASSPHRASE")
_SAYS_WHERE = ("_PATH", "_FILE", "_DIR", "_NAME")
_LONGEST_PATH = 300  # The shortest private key is longer.
_SECRET_FIELDS = ("private_key", "client_secret", "refresh_token")
# With these, a URL is also that of the sandbox's own database, which a change must be able to name.
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_STOCK_PASSWORDS = ("postgres", "mysql", "root", "password")
_URL_LOGIN = re.compile(r"(?:://|^)([^\s/:@]*)(?::([^\s/]*))?@(\[::1\]|[^\s/@:,]*)")
_URL_PARAMETER = re.compile(r"[?&][\w-]*(?:password|token|key|secret)=([^\s&#]+)", re.IGNORECASE)
_CUT = re.compile(r"\n\[\.\.\. [\d,]+ characters left out \.\.\.\]\n")

# Shorter values are masked only as whole words, and only if no ordinary text would hold them.
_LONG = 12
_UNLIKE_A_WORD = re.compile(r"(?=.*[^\W\d_])(?=.*[^A-Za-z_-]).{6,}")
# So much of a secret's start or end is masked anywhere. Less could be a maker's public prefix.
_PIECE = 20
_PIECE_AT_A_CUT = 4


def secrets_in(environment: Mapping[str, str]) -> set[str]:
    """The values of names such as API_KEY, and the passwords inside any setting's URLs."""
    values = []
    for name, value in environment.items():
        is_path = name.upper() == "COMMIT_SIGNING_KEY" and not is_key_itself(value)
        if _SECRET_NAME.search(name.upper()) and not (
            is_path or name.upper().endswith(_SAYS_WHERE)
        ):
            lines = value.strip().splitlines()
            # A key of many lines is masked line by line, since diffs and logs prefix each.
            values += lines if len(lines) == 1 else [x for x in lines if _is_key_material(x)]
        if name.upper().endswith("_CREDENTIALS"):
            values += secrets_in(_secret_fields(value))
        if "://" in value or name.lower().endswith("_proxy"):
            values += _secrets_in_urls(value)
    return {value for value in values if len(value) >= _LONG or _UNLIKE_A_WORD.fullmatch(value)}


def is_key_itself(path: str) -> bool:
    """Whether a private key, perhaps in Base64, was given where its file's path belongs."""
    return "PRIVATE KEY" in path or len(path) > _LONGEST_PATH


def _secret_fields(credentials: str) -> dict[str, str]:
    """The secret fields of Google credentials given as JSON. A path to them is no secret."""
    try:
        fields = json.loads(credentials)
        return {name: str(fields[name]) for name in _SECRET_FIELDS if name in fields}
    except (ValueError, TypeError):
        return {}


def _is_key_material(line: str) -> bool:
    return len(line) >= _PIECE and not line.startswith("-----")


def _secrets_in_urls(text: str) -> Iterator[str]:
    for user, password, host in _URL_LOGIN.findall(text):
        if not password:
            yield from [user] if len(user) >= _PIECE else []  # A token in place of a name.
        elif len(password) >= _LONG or _UNLIKE_A_WORD.fullmatch(password):
            yield from (password, unquote(password))
        elif not (host in _LOOPBACK and password in _STOCK_PASSWORDS):
            yield f":{password}@{host}"  # An ordinary word is a secret only here.
    for value in _URL_PARAMETER.findall(text):
        yield from (value, unquote(value))


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._forms = {form for value in values for form in _forms(value) if form}
        # The first and last characters of each secret. Every span begins or ends with one.
        self.pieces = {piece for form in self._forms for piece in (form[:_PIECE], form[-_PIECE:])}

    def masked(self, text: str) -> str:
        if not (any(map(text.__contains__, self.pieces)) or _CUT.search(text)):
            return text
        kept, at = [], 0
        for start, end in sorted([*self.spans(text), *self._spans_at_cuts(text)]):
            if start >= at:
                kept += [text[at:start], MASK]
            at = max(at, end)
        return "".join([*kept, text[at:]])

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Where a secret stands, or a long piece from its start or end. Spans may overlap."""
        for form in self._forms:
            for start in _places(text, form[:_PIECE]):
                end = start + _shared_start(form, text[start : start + len(form)])
                if len(form) >= _LONG or _stands_alone(text, start, end):
                    yield start, end
            if len(form) > _PIECE:
                for end in (place + _PIECE for place in _places(text, form[-_PIECE:])):
                    before = text[max(0, end - len(form)) : end]
                    yield end - _shared_start(form[::-1], before[::-1]), end

    def _spans_at_cuts(self, text: str) -> Iterator[tuple[int, int]]:
        for cut in _CUT.finditer(text):
            for form in self._forms:
                for length in range(_PIECE_AT_A_CUT, min(len(form), _PIECE)):
                    if text.endswith(form[:length], 0, cut.start()):
                        yield cut.start() - length, cut.start()
                    if text.startswith(form[-length:], cut.end()):
                        yield cut.end(), cut.end() + length


def _forms(secret: str) -> Iterator[str]:
    raw = secret.encode(errors="surrogateescape")
    yield from (secret, quote(raw), quote(raw, safe=""), quote_plus(raw), repr(secret)[1:-1])
    for escaped in (json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]):
        yield from (escaped, escaped.replace("/", "\\/"))
    if len(raw) < _LONG:
        yield base64.b64encode(raw).decode().rstrip("=")
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        # Within longer data, such as `user:password`, it may begin at any of three bytes. The
        # characters at its edges also depend on its neighbours, so they are left off.
        for shift, first in enumerate((0, 2, 3)):
            inner = encode(bytes(shift) + raw)[first : (shift + len(raw)) * 4 // 3]
            if len(inner) >= _LONG:
                yield inner.decode()


def _places(text: str, piece: str) -> Iterator[int]:
    at = text.find(piece)
    while at >= 0:
        yield at
        at = text.find(piece, at + len(piece))


def _shared_start(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def _stands_alone(text: str, start: int, end: int) -> bool:
    joined_left = start > 0 and text[start - 1 : start + 1].isalnum()
    joined_right = end < len(text) and text[end - 1 : end + 1].isalnum()
    return not (joined_left or joined_right)
