"""The operator's index, certificate and proxy settings. Their logins stay in the worker."""

import configparser
import contextlib
import logging
import netrc
import os
import re
import tempfile
import tomllib
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from agents.adapters.gateway.indexes import Indexes
from agents.adapters.gateway.routes import basic
from agents.text.decoding import decoded

logger = logging.getLogger(__name__)

_PIP_KEYS = (
    *("index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "constraint"),
    *("cert", "proxy", "timeout", "default-timeout", "retries"),
)
_NPM_KEYS = ("registry", "cafile", "strict-ssl", "proxy", "https-proxy", "noproxy")
_UV_KEYS = ("index-url", "extra-index-url", "native-tls")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_INSTALLERS_PROXIES = ("PIP_PROXY", "NPM_CONFIG_HTTPS_PROXY", "NPM_CONFIG_PROXY")
_VARIABLES = (
    *_PROXIES,
    *(name.lower() for name in _PROXIES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
    *("NODE_EXTRA_CA_CERTS", "COREPACK_NPM_REGISTRY", "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER"),
    *("UV_DEFAULT_INDEX", "UV_INDEX", "UV_FIND_LINKS", "UV_INSECURE_HOST", "UV_HTTP_TIMEOUT"),
)
_MIRRORED = {
    "pip": ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "POETRY_PYPI_MIRROR_URL"),
    "npm": (
        *("NPM_CONFIG_REGISTRY", "PNPM_CONFIG_REGISTRY", "COREPACK_NPM_REGISTRY"),
        *("YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER"),
    ),
}
# The operator's settings that would be asked before a mirror, or instead of it.
_OUTRANKING = {
    "pip": ("PIP_NO_INDEX", "PIP_EXTRA_INDEX_URL", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
}
# A user name, a password, a query, or a reference to a variable that may hold any of them.
_CREDENTIAL = re.compile(r"(?<!/)@|\?|\$\{")


@dataclass(frozen=True)
class PackageIndexes:
    variables: dict[str, str]
    files: list[Path]  # Certificates and local indexes that the variables name.
    npmrc: str  # What no variable can say: the registries of scopes.
    proxies: dict[str, str] = field(repr=False)  # By scheme. For the gateway, not for set-up.
    no_proxy: str

    @property
    def mirrors(self) -> set[str]:
        """The indexes that stand in for PyPI and for npm's registry."""
        names = ("UV_INDEX_URL", *_MIRRORED["pip"], *_MIRRORED["npm"])
        return {self.variables[name].rstrip("/") for name in names if name in self.variables}


def find_package_indexes(
    mirrors: Mapping[str, str] | None = None, indexes: Indexes | None = None
) -> PackageIndexes:
    """A repository's `mirrors` take the place of the operator's. All are added to `indexes`."""
    indexes, npm_settings = indexes or Indexes(), _npm_settings()
    settings = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    settings |= _as_variables("PIP_", _PIP_KEYS, _pip_settings())
    settings |= _as_variables("NPM_CONFIG_", _NPM_KEYS, npm_settings)
    settings |= _as_variables("UV_", _UV_KEYS, _uv_settings())
    proxy_names = [name for name in settings if name.upper().endswith("PROXY")]
    proxy = {name.upper(): value for name in proxy_names if (value := settings.pop(name))}
    proxies = {
        scheme: next(filter(None, map(proxy.get, names)), "")
        for scheme in ("http", "https")
        for names in [(f"{scheme.upper()}_PROXY", *_INSTALLERS_PROXIES, "ALL_PROXY")]
    }
    operators_registry = settings.get("NPM_CONFIG_REGISTRY", "")
    for ecosystem, url in (mirrors or {}).items():
        settings |= dict.fromkeys(_MIRRORED.get(ecosystem, ()), url)
        settings |= dict.fromkeys(_OUTRANKING.get(ecosystem, ()), "")
    # Both tools ignore an index without TLS, unless it is named a second time.
    if (pip := urlsplit((mirrors or {}).get("pip", ""))).scheme == "http":
        settings["PIP_TRUSTED_HOST"] = f"{settings.get('PIP_TRUSTED_HOST', '')} {pip.netloc}"
    if (npm := urlsplit((mirrors or {}).get("npm", ""))).scheme == "http":
        settings["YARN_UNSAFE_HTTP_WHITELIST"] = npm.hostname or ""

    registry = settings.get("NPM_CONFIG_REGISTRY", "")
    if operators_registry and (authorization := _npm_login(npm_settings, "")):
        indexes.add(operators_registry, authorization)  # A login that names no registry.
    npmrc = _npm_scopes(npm_settings, registry, indexes)
    variables = {}
    for name, value in settings.items():
        shown = indexes.add_within(value).split()
        if words := [word for word in shown if not _CREDENTIAL.search(word)]:
            variables[name] = " ".join(words)
    # Set-up may bring in uv or Yarn for an operator who has only configured pip and npm.
    if "PIP_INDEX_URL" in variables and not {"UV_INDEX_URL", "UV_DEFAULT_INDEX"} & variables.keys():
        variables["UV_DEFAULT_INDEX"] = variables["PIP_INDEX_URL"]
    if "NPM_CONFIG_REGISTRY" in variables:
        variables.setdefault("YARN_NPM_REGISTRY_SERVER", variables["NPM_CONFIG_REGISTRY"])

    words = [word for value in variables.values() for word in value.split()]
    files = [path for word in words if (path := _local_path(word))]
    no_proxy = proxy.get("NO_PROXY") or proxy.get("NPM_CONFIG_NOPROXY", "")
    return PackageIndexes(
        variables, files, npmrc, {k: v for k, v in proxies.items() if v}, no_proxy
    )


def _npm_scopes(npm: Mapping[str, str], registry: str, indexes: Indexes) -> str:
    """Hand .npmrc's logins to `indexes`. Returns its registries for scopes, as set-up gets them."""
    scoped = {key: url for key, url in npm.items() if re.fullmatch(r"@[\w.-]+:registry", key)}
    plain = [
        url.removeprefix("http:") for url in (registry, *scoped.values()) if url[:5] == "http:"
    ]
    for place in dict.fromkeys(key.rpartition(":")[0] for key in npm if key.startswith("//")):
        if authorization := _npm_login(npm, f"{place}:"):
            is_plain = any(urlsplit(url).netloc == urlsplit(place).netloc for url in plain)
            indexes.add(f"{'http' if is_plain else 'https'}:{place}", authorization)
    return "".join(f"{key}={indexes.add(url)}\n" for key, url in scoped.items())


def _npm_login(npm: Mapping[str, str], prefix: str) -> str:
    if token := npm.get(f"{prefix}_authToken"):
        return f"Bearer {token}"
    if encoded := npm.get(f"{prefix}_auth"):
        return f"Basic {encoded}"
    with contextlib.suppress(KeyError, ValueError):
        return basic(npm[f"{prefix}username"], b64decode(npm[f"{prefix}_password"]).decode())
    return ""


def _as_variables(prefix: str, keys: tuple[str, ...], configured: dict[str, str]) -> dict[str, str]:
    variables = {}
    for key in keys:
        name = prefix + key.upper().replace("-", "_")
        if value := os.environ.get(name) or os.environ.get(name.lower()) or configured.get(key):
            variables[name] = os.path.expanduser(value)
    return variables


def _pip_settings() -> dict[str, str]:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return {}
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    files = [
        *(Path(directory, "pip/pip.conf") for directory in shared),
        Path("/etc/pip.conf"),
        Path.home() / ".pip/pip.conf",
        Path.home() / "Library/Application Support/pip/pip.conf",
        config_home() / "pip/pip.conf",
        *([Path(chosen)] if chosen else []),
    ]
    settings: dict[str, str] = {}
    for file in files:
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(read_settings(file))
        except configparser.Error:
            continue
        for section in filter(parser.has_section, ("global", "install")):
            settings |= {key.replace("_", "-"): value for key, value in parser.items(section)}
    return settings


def _npm_settings() -> dict[str, str]:
    user = os.environ.get("NPM_CONFIG_USERCONFIG") or Path.home() / ".npmrc"
    settings = {}
    for file in ("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", user):
        for line in read_settings(Path(file)).splitlines():
            key, _, value = line.partition("=")
            settings[key.strip()] = value.strip().strip("\"'")
    return {key: re.sub(r"\$\{(\w+)\??\}", _variable, value) for key, value in settings.items()}


def _variable(reference: re.Match[str]) -> str:
    return os.environ.get(reference[1], "")


def netrc_logins() -> dict[str, tuple[str, str]]:
    """Users and passwords by host. Only those for a configured index are ever used."""
    text = read_settings(Path(os.environ.get("NETRC") or Path.home() / ".netrc"))
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as clean:  # netrc reads only files.
        print(text, file=clean, flush=True)
        try:
            hosts = netrc.netrc(clean.name).hosts
        except netrc.NetrcParseError as error:
            logger.warning("Line %s of .netrc cannot be read, so none is used.", error.lineno)
            return {}
    return {host.lower(): (user, password) for host, (user, _, password) in hosts.items()}


def _uv_settings() -> dict[str, str]:
    settings = {}
    for file in (Path("/etc/uv/uv.toml"), config_home() / "uv/uv.toml"):
        try:
            table = tomllib.loads(read_settings(file))
        except tomllib.TOMLDecodeError:
            continue
        for index in table.get("index", []):
            if not isinstance(index, dict) or index.get("explicit") or "url" not in index:
                continue
            url = _with_uv_login(str(index["url"]), str(index.get("name", "")))
            if index.get("default"):
                table["index-url"] = url
            else:
                table.setdefault("extra-index-url", []).append(url)
        for key, value in table.items():
            words = value if isinstance(value, list) else [value]
            settings[key] = " ".join(str(w).lower() if type(w) is bool else str(w) for w in words)
    return settings


def _with_uv_login(url: str, name: str) -> str:
    prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', name.upper())}"
    login = [quote(os.environ.get(f"{prefix}_{key}", ""), "") for key in ("USERNAME", "PASSWORD")]
    return url.replace("://", f"://{':'.join(login)}@", 1) if any(login) else url


def _local_path(word: str) -> Path | None:
    name = unquote(word.removeprefix("file://"))
    if not name.startswith("/") or not os.path.exists(name):
        return None
    path = Path(name)
    # The pages of a mirror on disk link to files beside its simple/ directory.
    is_mirror = path.name == "simple" and not Path.home().is_relative_to(path.parent)
    return path.parent if is_mirror else path


def config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def read_settings(file: Path) -> str:
    try:
        return "\n".join(decoded(file.read_bytes()).text.splitlines())
    except OSError:
        return ""
