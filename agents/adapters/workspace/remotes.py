"""A repository on a server, however its address is written."""

import re
from dataclasses import dataclass, field

_LONGEST = 1000
_HOST = r"(?P<hostname>[a-z0-9](?:[a-z0-9._-]*[a-z0-9])?|\[[0-9a-f:]+\])"
_USER = r"(?P<user>\w[\w.-]*)@"
_PORT = r"(?::(?P<port>\d{1,5}))?"
# ASCII only, or a letter that merely folds to one would pass for it.
_FORMS = [
    (scheme, re.compile(pattern, re.IGNORECASE | re.ASCII))
    for scheme, pattern in (
        ("https", rf"https://(?:[^/\\\s@?#]*@)?{_HOST}{_PORT}/(?P<path>[^?#]*)(?:[?#]\S*)?"),
        ("http", rf"http://(?:[^/\\\s@?#]*@)?{_HOST}{_PORT}/(?P<path>[^?#]*)(?:[?#]\S*)?"),
        ("ssh", rf"(?:git\+)?ssh://(?:{_USER})?{_HOST}{_PORT}/(?P<path>.*)"),
        ("ssh", rf"{_USER}{_HOST}:(?P<path>.*)"),
        ("https", rf"(?=[^/]*[.:]){_HOST}{_PORT}/(?P<path>[^?#]*)(?:[?#]\S*)?"),
        ("ssh", rf"(?=[^:]*\.){_HOST}:(?P<path>.*)"),
    )
]
_SEGMENT = re.compile(r"(?!\.+$)(?:[\w.~+-]|%20)+", re.ASCII)
_USUAL_PORTS = {"https": 443, "http": 80, "ssh": 22}
_OTHER_NAMES = {
    "www.github.com": "github.com",
    "ssh.github.com": "github.com",
    "www.gitlab.com": "gitlab.com",
    "altssh.gitlab.com": "gitlab.com",
}


@dataclass(frozen=True)
class Remote:
    """A repository's address. Case, scheme, user and a final .git do not affect equality."""

    host: str  # Lower-case, with its web port if that is unusual. SSH's port is in `ssh_port`.
    path: str = field(compare=False)  # As written, without ".git".
    scheme: str = field(default="https", compare=False)  # "https", "http" or "ssh".
    url: str = field(default="", compare=False)  # For git. It holds no password.
    ssh_port: int | None = field(default=None, compare=False)
    folded_path: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "folded_path", self.path.lower())

    def __str__(self) -> str:
        return f"{self.host}/{self.path}"

    @property
    def hostname(self) -> str:
        return re.sub(r":\d+$", "", self.host)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def matches(self, other: "Remote") -> bool:
        """Like ==, but it knows that an SSH address says nothing of its server's web port."""
        if (self.scheme == "ssh") == (other.scheme == "ssh"):
            return self == other and self.ssh_port == other.ssh_port
        return (self.hostname, self.folded_path) == (other.hostname, other.folded_path)


def parse_remote(text: str) -> Remote | None:
    """From an http(s) or SSH address, or one with no scheme. None for a path or `owner/name`."""
    text = text.strip()
    if len(text) > _LONGEST:
        return None
    for scheme, form in _FORMS:
        if match := form.fullmatch(text):
            return _remote(scheme, match)
    return None


def _remote(scheme: str, match: re.Match[str]) -> Remote | None:
    written = match["path"].strip("/")
    path = re.sub(r"/?\.git$", "", written, flags=re.IGNORECASE)
    port = int(match.groupdict().get("port") or _USUAL_PORTS[scheme])
    if not all(map(_SEGMENT.fullmatch, path.split("/"))) or path[0] == "-" or not 0 < port < 2**16:
        return None
    unusual = port != _USUAL_PORTS[scheme]
    hostname = match["hostname"].lower()
    hostname = _OTHER_NAMES.get(hostname, hostname)
    if scheme == "ssh":
        return Remote(hostname, path, scheme, match.string.rstrip("/"), port if unusual else None)
    host = f"{hostname}:{port}" if unusual else hostname
    return Remote(host, path, scheme, f"{scheme}://{host}/{written}")
