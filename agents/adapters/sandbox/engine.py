"""The way to the Docker engine. Its package is imported only where an engine may be."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from agents.adapters.sandbox.availability import NoImage, SandboxFault, one_line
from agents.faults import Cancelled
from agents.text.cleaning import without_url_credentials

_DEFAULT_HOST = "unix:///var/run/docker.sock"
_PING_SECONDS = 3
_REGISTRY_SECONDS = 8
_CALL_SECONDS = 60


def engine_host() -> str:
    return os.environ.get("DOCKER_HOST") or _host_of_context() or _DEFAULT_HOST


def _host_of_context() -> str:
    """The socket of the `docker` command's context, as Colima and Docker Desktop set one.

    A context for another machine is passed over: that engine cannot see our files, and may well
    be one that runs production.
    """
    name = os.environ.get("DOCKER_CONTEXT")
    configuration = Path(os.environ.get("DOCKER_CONFIG") or "~/.docker").expanduser()
    if not name and not os.path.isdir(configuration / "contexts"):
        return ""
    from docker.context import ContextAPI

    remedy = "choose one with `docker context use`, or name an engine in DOCKER_HOST."
    try:
        context = ContextAPI.get_context(name)
    except Exception as error:  # The package raises this very class for a damaged file.
        raise SandboxFault(
            f"Docker's context cannot be read ({_reason(error)}): {remedy}"
        ) from None
    if context is None:
        raise SandboxFault(f"Docker's chosen context does not exist: {remedy}")
    host = context.Host or ""
    return host if host.startswith("unix://") else ""


def engine(patience: int = _CALL_SECONDS) -> Any:
    """The `docker` package's APIClient. A forked worker gets connections of its own."""
    return _client(engine_host(), patience, os.getpid())


def engine_problem() -> str | None:
    """Why no engine answers and how to fix that, or None if one did."""
    try:
        if (host := engine_host()).startswith("unix://"):
            socket = host.removeprefix("unix://")
            if not os.path.exists(socket):
                return f"No Docker engine is at {socket}: start one, or name it in DOCKER_HOST."
            if not os.access(socket, os.W_OK):
                return f"This user may not use {socket}: add it to the group docker."
        with engine_faults():
            engine(_PING_SECONDS).ping()
    except SandboxFault as fault:
        return str(fault)
    return None


def require_image(
    image: str,
    cancelled: Callable[[], bool] = lambda: False,
    on_pull: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """The engine's description of the image, which is pulled if need be."""
    with engine_faults():
        if found := find(engine().inspect_image, image):
            return found
        _pull(image, cancelled, on_pull)
        return engine().inspect_image(image)


def _pull(image: str, cancelled: Callable[[], bool], on_pull: Callable[[], None]) -> None:
    from docker.errors import DockerException

    try:
        # A pull has no time limit, so the registry is tried first. Podman answers 404 to that.
        find(engine(_REGISTRY_SECONDS).inspect_distribution, image)
        on_pull()
        for progress in engine().pull(image, stream=True, decode=True):
            if cancelled():
                raise Cancelled
            if "error" in progress:
                raise DockerException(progress["error"])
    except _engine_errors() as error:
        raise NoImage(
            f"The image {image} is not on this machine and cannot be pulled ({_reason(error)}): "
            "load it with `docker load`, or name another on the repository's admin page."
        ) from error


def find(inspect: Callable[[str], dict[str, Any]], name: str) -> dict[str, Any] | None:
    from docker.errors import NotFound

    try:
        return inspect(name)
    except NotFound:
        return None


@contextlib.contextmanager
def engine_faults() -> Iterator[None]:
    from docker.errors import APIError

    try:
        yield
    except APIError as error:
        raise SandboxFault(
            f"Docker refused to run the sandbox ({_reason(error)}): run `daedalus doctor`."
        ) from error
    except _engine_errors() as error:
        host = without_url_credentials(engine_host())
        raise SandboxFault(
            f"The Docker engine at {host} does not answer ({_reason(error)}): "
            "start it, or set SANDBOX to bubblewrap."
        ) from error


@functools.lru_cache(maxsize=8)
def _client(host: str, patience: int, process: int) -> Any:
    from docker import APIClient
    from docker.utils import kwargs_from_env

    options = kwargs_from_env() | {"base_url": host}
    client = APIClient(timeout=patience, **options)
    client.trust_env = False  # The operator's proxy is no way to the engine.
    return client


def _engine_errors() -> tuple[type[Exception], ...]:
    from docker.errors import DockerException
    from requests import RequestException
    from urllib3.exceptions import HTTPError

    return DockerException, RequestException, HTTPError


def _reason(error: BaseException) -> str:
    if explanation := getattr(error, "explanation", None):
        return one_line(str(explanation))
    while cause := error.__cause__ or error.__context__:
        error = cause
    return one_line(getattr(error, "strerror", None) or str(error))
