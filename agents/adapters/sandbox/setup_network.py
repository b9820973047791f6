"""Gives a set-up run its gateway, and tells each installer of it."""

import contextlib
import functools
import ssl
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import httpx

from agents.adapters.gateway.certificates import JAVA_PASSWORD, java_trust_store
from agents.adapters.gateway.indexes import Index
from agents.adapters.gateway.routes import authority, port_of
from agents.adapters.gateway.setup import Network, SetupPurpose
from agents.adapters.sandbox import ecosystems
from agents.adapters.sandbox.availability import SandboxFault
from agents.adapters.sandbox.forwarder import way_out
from agents.adapters.sandbox.package_indexes import PackageIndexes
from agents.adapters.sandbox.sandbox import Sandbox
from agents.adapters.sandbox.toolchain import this_minute

_PROXY_VARIABLES = """
    HTTP_PROXY HTTPS_PROXY http_proxy https_proxy YARN_HTTP_PROXY YARN_HTTPS_PROXY
    NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY
"""
_CERTIFICATE_VARIABLES = """
    SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT NODE_EXTRA_CA_CERTS
    NPM_CONFIG_CAFILE CARGO_HTTP_CAINFO
"""
_FIRST_UNPRIVILEGED_PORT = 1024


@dataclass(frozen=True)
class SetupNetwork:
    purpose: SetupPurpose
    launcher: Sequence[str]  # Goes before the set-up command's arguments.
    variables: Mapping[str, str]


@contextlib.contextmanager
def setup_network(
    sandbox: Sandbox, settings: PackageIndexes, indexes: Sequence[Index], folder: Path
) -> Iterator[SetupNetwork]:
    """`folder` is private, and among the sandbox's `read_only`."""
    assert sandbox.setup
    network = operators_network(settings)
    purpose = SetupPurpose(indexes, sandbox.profile.allowed_hosts, network)
    loopback = {
        port_of(index.url): authority(index.url)
        for index in indexes
        if index.url.host in ("localhost", "127.0.0.1")
        and port_of(index.url) >= _FIRST_UNPRIVILEGED_PORT
    }
    with way_out(sandbox, purpose, folder, loopback) as way:
        variables = dict.fromkeys(_PROXY_VARIABLES.split(), f"http://{way.host}:{way.port}")
        variables["NODE_USE_ENV_PROXY"] = "1"
        # Java reads no proxy variable. Gradle reads Java's properties, and Maven only its settings.
        java = [sandbox.profile.variables.get("JAVA_TOOL_OPTIONS", ""), "-Dhttp.nonProxyHosts="]
        for scheme in ("http", "https"):
            java += [f"-D{scheme}.proxyHost={way.host}", f"-D{scheme}.proxyPort={way.port}"]
        ecosystems.send_maven_through(sandbox.setup.prefix, way.host, way.port)
        if purpose.certificate:
            trusted = [purpose.certificate.authority, *network.trust.get_ca_certs(binary_form=True)]
            (folder / "trusted.pem").write_text("".join(map(ssl.DER_cert_to_PEM_cert, trusted)))
            (folder / "trusted.p12").write_bytes(java_trust_store(trusted))
            variables |= dict.fromkeys(_CERTIFICATE_VARIABLES.split(), str(folder / "trusted.pem"))
            java += [
                f'-Djavax.net.ssl.trustStore="{folder}/trusted.p12"',
                f"-Djavax.net.ssl.trustStorePassword={JAVA_PASSWORD}",
            ]
        variables["JAVA_TOOL_OPTIONS"] = " ".join(java).strip()
        yield SetupNetwork(purpose, way.launcher, variables)


def operators_network(settings: PackageIndexes) -> Network:
    variables = settings.variables
    places = [variables.get(name, "") for name in (*_CERTIFICATE_VARIABLES.split(), "SSL_CERT_DIR")]
    unverified = f"{variables.get('PIP_TRUSTED_HOST', '')} {variables.get('UV_INSECURE_HOST', '')}"
    if variables.get("NPM_CONFIG_STRICT_SSL") == "false":
        unverified += f" {httpx.URL(variables.get('NPM_CONFIG_REGISTRY', '')).host}"
    proxies = {scheme: _proxy(address) for scheme, address in settings.proxies.items()}
    trust = _trust(frozenset(filter(None, places)), this_minute())
    return Network(trust, unverified.split(), proxies, settings.no_proxy)


def _proxy(address: str) -> httpx.URL:
    with contextlib.suppress(httpx.InvalidURL):
        url = httpx.URL(address if "://" in address else f"http://{address}")
        if url.scheme in ("http", "https") and url.host:
            return url
    raise SandboxFault(
        "The server's proxy cannot be used: set HTTPS_PROXY and HTTP_PROXY to the address of "
        "an HTTP proxy, such as http://proxy.example:3128."
    )


@functools.lru_cache(maxsize=4)
def _trust(places: frozenset[str], minute: int) -> ssl.SSLContext:
    """The usual authorities, the system's, and those that the operator's installers are given."""
    context = httpx.create_ssl_context(trust_env=False)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Installers accept what that would refuse.
    context.load_default_certs()
    for place in map(Path, places):
        with contextlib.suppress(OSError):
            context.load_verify_locations(*((None, place) if place.is_dir() else (place,)))
    return context
