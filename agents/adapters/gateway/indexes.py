"""The package indexes that set-up is told of, and the logins that it is not told."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

import httpx

from agents.adapters.gateway.purpose import Refused, Send
from agents.adapters.gateway.routes import authority, basic

# Nothing marks a token in a path, so every part is hidden that is not made of words like these.
_PLAIN_WORDS = """
    all api artifactory cache cargo central cpu crates cu dev download feed gem gems git go golang
    goproxy group groups hosted index internal io java libs links local maven mirror mirrors mod
    nexus nightly npm npmjs org packages packaging pip private prod projects proxy public py pypi
    python registry release releases remote repo repos repositories repository rocm root rubygems
    simple snapshots stable torch v virtual web wheels whl
"""
_PLAIN = re.compile(rf"(?:[-_.+]|(?:{'|'.join(_PLAIN_WORDS.split())})\d{{0,3}}\b|\b\d{{1,9}}\b)*")
_LOOKS_LIKE_A_TOKEN = re.compile(r"(?=.*\d).{16,}|[^-_]{20,}")
_ARCHIVE = re.compile(r"\.(whl|metadata|zip|egg|tgz|gz|bz2|xz|jar|gem|crate)$")
_CLIMBS = re.compile(r"(^|[/\\])\.\.")
_SHORTEST_SECRET = 6  # Anything shorter would be found in harmless text.
_LARGEST_PAGE_BYTES = 200_000_000
HIDDEN = "daedalus-hidden"


@dataclass(frozen=True)
class Index:
    url: httpx.URL  # The real one, with no user or password.
    shown_path: str  # As long in parts as the real one, so that relative links work.
    authorization: str = field(default="", repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @property
    def shown(self) -> str:
        return f"{self.url.scheme}://{self.url.netloc.decode()}{self.shown_path}"

    @property
    def is_private(self) -> bool:
        return bool(self.authorization or self.url.query or self._prefixes)

    def real_path(self, request: httpx.Request) -> str | None:
        """The path to ask the index for, if the request reads from the index and nothing else."""
        url, path = request.url, _path(request.url)
        is_read = request.method in ("GET", "HEAD") or path.endswith("/git-upload-pack")
        is_here = (url.scheme, url.netloc) == (self.url.scheme, self.url.netloc)
        if not (is_read and is_here) or _CLIMBS.search(unquote(unquote(path))):
            return None
        for real, shown in self._prefixes:
            if f"{path}/".startswith(f"{shown}/"):
                path = real + path.removeprefix(shown)
                break
        own = _path(self.url).rstrip("/")
        if f"{path}/".startswith(f"{own}/"):
            return None if path.startswith(f"{own}/-/") else path  # npm's routes for accounts.
        # A Python index keeps its files beside its pages.
        parent, _, last = own.rpartition("/")
        is_beside = last in ("simple", "+simple") and path.startswith(f"{parent}/")
        return path if is_beside and _ARCHIVE.search(path) else None

    def fetch(self, request: httpx.Request, path: str, send: Send) -> httpx.Response:
        """Send the request with the login, and take the login out of the answer."""
        query = b"&".join(filter(None, (request.url.query, self.url.query)))
        request.url = request.url.copy_with(raw_path=path.encode() + (query and b"?" + query))
        if self.authorization:
            request.headers["Authorization"] = self.authorization
        is_archive = _ARCHIVE.search(path)
        if not is_archive:
            request.headers.pop("Range", None)  # A secret could be read in pieces.
        request.headers["Accept-Encoding"] = "identity" if is_archive else "gzip"
        response = send(request)
        response.headers = httpx.Headers(
            [
                (name, self._masked(value))
                for name, value in response.headers.raw
                if name.lower() != b"set-cookie"
            ]
        )
        if request.method == "HEAD" or (is_archive and response.is_success):
            return response
        page = bytearray()
        with contextlib.closing(response):
            for chunk in response.iter_bytes():
                page += chunk
                if len(page) > _LARGEST_PAGE_BYTES:
                    raise Refused("The index's page is larger than 200 MB.")
        for name in ("Content-Length", "Content-Encoding", "Transfer-Encoding"):
            response.headers.pop(name, None)
        content = self._masked(bytes(page))
        return httpx.Response(response.status_code, headers=response.headers, content=content)

    @property
    def _prefixes(self) -> list[tuple[str, str]]:
        """The real and the shown path up to each hidden part, the longest first."""
        real, shown = _path(self.url).split("/"), self.shown_path.split("/")
        ends = [end for end in range(len(shown), 0, -1) if real[end - 1] != shown[end - 1]]
        return [("/".join(real[:end]), "/".join(shown[:end])) for end in ends]

    def _masked(self, text: bytes) -> bytes:
        host = re.escape(self.url.raw_host)
        text = re.sub(rb"://[^/\s\"'<>@]+@(?=%s)" % host, b"://", text)
        start = rb"(?:(?<=%s)|(?<![\w./-]))" % re.escape(self.url.netloc)
        for real, shown in self._prefixes:
            if real.encode() in text:
                pattern = start + re.escape(real.encode()) + rb"(?![\w.-])"
                text = re.sub(pattern, shown.encode(), text)
        for secret in map(str.encode, self.secrets):
            if len(secret) >= _SHORTEST_SECRET and secret in text:
                pattern = rb"(?<![\w-])%s(?![\w-])" % re.escape(secret)
                text = re.sub(pattern, HIDDEN.encode(), text)
        return text


class Indexes:
    """Collects the indexes of one set-up, as their addresses are put into its settings."""

    def __init__(
        self, logins: Mapping[str, tuple[str, str]] | None = None, known: str = ""
    ) -> None:
        """`logins` are users and passwords by host. `known` is text that set-up can read anyway."""
        self._logins = logins or {}
        self._known = known
        self._found: dict[tuple[str, str], Index] = {}

    @property
    def all(self) -> list[Index]:
        """Those with the longest path come first."""
        return sorted(self._found.values(), key=lambda index: -len(index.url.path.rstrip("/")))

    def add(self, address: str, authorization: str = "") -> str:
        """Returns the address to give set-up, which is empty if this one cannot be read."""
        try:
            given = httpx.URL(address)
        except (httpx.InvalidURL, UnicodeError):
            return ""
        rest = given.raw_path.decode().replace("/@", "") + given.fragment
        if not given.host or "@" in rest:  # A password with a bare /, ? or #.
            return ""
        url = given.copy_with(userinfo=b"", fragment=None)
        path = _path(url) if address.endswith("/") else _path(url).removesuffix("/")
        key = (f"{url.scheme}://{authority(url)}", path.rstrip("/"))
        earlier = self._found.get(key)
        secrets = [*url.params.values(), *(earlier.secrets if earlier else ())]

        user, password = given.username, given.password
        if not password and (login := self._logins.get(url.host)) and user in ("", login[0]):
            user, password = login
        if earlier and not given.userinfo:
            authorization = authorization or earlier.authorization
        if not authorization and (user or password):
            authorization = basic(user, password)
            secrets.append(password or user)
        secrets.append(authorization.partition(" ")[2])

        parts = path.split("/")
        if f"{url.netloc.decode()}{path.rstrip('/')}" not in self._known:
            number = list(self._found).index(key) if earlier else len(self._found)
            for place, part in enumerate(parts):
                if not _PLAIN.fullmatch(part.replace("_", "-")):
                    parts[place] = f"{HIDDEN}-{number}"
                    secrets += [part] if _LOOKS_LIKE_A_TOKEN.fullmatch(part) else []
        self._found[key] = index = Index(url, "/".join(parts), authorization, tuple(secrets))
        return index.shown

    def add_within(self, text: str) -> str:
        """Add each address in a setting, such as GOPROXY's list, and return it as shown."""
        return re.sub(r"https?://(?:(?![,|](?:https?:|direct|off))\S)+", self._add_match, text)

    def _add_match(self, match: re.Match[str]) -> str:
        return self.add(match[0])


def _path(url: httpx.URL) -> str:
    """The path as it is sent, with its escapes."""
    return url.raw_path.decode().partition("?")[0]
