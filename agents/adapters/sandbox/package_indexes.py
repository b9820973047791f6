"""The operator's index, certificate and proxy settings, without those that hold credentials."""

import configparser
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from agents.text.decoding import decoded

_PIP_KEYS = (
    *("index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "constraint"),
    *("cert", "proxy", "timeout", "default-timeout", "retries"),
)
_NPM_KEYS = ("registry", "cafile", "strict-ssl", "proxy", "https-proxy", "noproxy")
_UV_KEYS = ("index-url", "extra-index-url", "native-tls")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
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
_CREDENTIAL = re.compile(r"[@?]|\$\{")


@dataclass(frozen=True)
class PackageIndexes:
    variables: dict[str, str]
    files: list[Path]  # Certificates and local indexes that the variables name.


def find_package_indexes(mirrors: Mapping[str, str] | None = None) -> PackageIndexes:
    """A repository's `mirrors` take the place of the operator's indexes."""
    settings = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    settings |= _as_variables("PIP_", _PIP_KEYS, _pip_settings())
    settings |= _as_variables("NPM_CONFIG_", _NPM_KEYS, _npm_settings())
    settings |= _as_variables("UV_", _UV_KEYS, _uv_settings())
    for ecosystem, url in (mirrors or {}).items():
        settings |= dict.fromkeys(_MIRRORED.get(ecosystem, ()), url)
        settings |= dict.fromkeys(_OUTRANKING.get(ecosystem, ()), "")
    # Both tools ignore an index without TLS, unless it is named a second time.
    if (pip := urlsplit((mirrors or {}).get("pip", ""))).scheme == "http":
        settings["PIP_TRUSTED_HOST"] = f"{settings.get('PIP_TRUSTED_HOST', '')} {pip.netloc}"
    if (npm := urlsplit((mirrors or {}).get("npm", ""))).scheme == "http":
        settings["YARN_UNSAFE_HTTP_WHITELIST"] = npm.hostname or ""

    variables = {}
    for name, value in settings.items():
        if words := [word for word in value.split() if not _CREDENTIAL.search(word)]:
            variables[name] = " ".join(words)
    # Set-up may bring in uv or Yarn for an operator who has only configured pip and npm.
    if "PIP_INDEX_URL" in variables and not {"UV_INDEX_URL", "UV_DEFAULT_INDEX"} & variables.keys():
        variables["UV_DEFAULT_INDEX"] = variables["PIP_INDEX_URL"]
    if "NPM_CONFIG_REGISTRY" in variables:
        variables.setdefault("YARN_NPM_REGISTRY_SERVER", variables["NPM_CONFIG_REGISTRY"])

    words = [word for value in variables.values() for word in value.split()]
    return PackageIndexes(variables, [path for word in words if (path := _local_path(word))])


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
    return settings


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
            if index.get("default"):
                table["index-url"] = index["url"]
            else:
                table.setdefault("extra-index-url", []).append(index["url"])
        for key, value in table.items():
            words = value if isinstance(value, list) else [value]
            settings[key] = " ".join(str(w).lower() if type(w) is bool else str(w) for w in words)
    return settings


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
