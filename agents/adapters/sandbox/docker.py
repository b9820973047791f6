"""Isolation by a Docker container, which is kept while what it mounts stays the same."""

import contextlib
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from agents.adapters.sandbox.backend import SCRATCH, TREE, Access, Stage
from agents.adapters.sandbox.container_command import run_in_container
from agents.adapters.sandbox.container_network import network_container
from agents.adapters.sandbox.containers import (
    claim_container,
    new_folder,
    side_name,
    start_container,
)
from agents.adapters.sandbox.dependencies import cache_directories
from agents.adapters.sandbox.engine import engine, require_image
from agents.adapters.sandbox.identity import KEEPER, account_files, hand_over, make_readable
from agents.adapters.sandbox.profile import Profile
from agents.adapters.sandbox.toolchain import Toolchain
from agents.adapters.sandbox.watch import Watch
from agents.disk import is_directory, remove, remove_tree

# Waiting for `sleep`, this shell also buries the processes that commands orphan.
_KEEP_ALIVE = "while sleep 86400; do :; done"
_TEMPORARY = (SCRATCH, Path("/tmp"), Path("/var/tmp"), Path("/dev/shm"))
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Docker:
    mounts_packages = True
    has_own_network = True

    def __init__(self, profile: Profile) -> None:
        assert profile.slot and profile.image, "Docker needs an image, and a slot for its container"
        self._profile = profile
        self._slot = profile.slot
        self._found_image: dict[str, Any] = {}

    def can_pause(self) -> bool:
        return True

    @contextlib.contextmanager
    def shared_network(self) -> Iterator[Sequence[str]]:
        def describe(files: Path) -> dict[str, Any]:
            (tree := files / "tree").mkdir()
            return self._describe(Access(tree, (), (), (), (), {}, network=False), files)

        with network_container(self._slot, describe) as name:
            yield [name]

    @contextlib.contextmanager
    def folder(self) -> Iterator[Path]:
        folder = new_folder(self._slot)
        try:
            yield folder
        finally:
            remove_tree(folder)

    def toolchain(self) -> Toolchain:
        variables = dict(
            entry.partition("=")[::2] for entry in self._image["Config"].get("Env") or []
        )
        search_path = variables.get("PATH", _DEFAULT_PATH).split(":")
        return Toolchain(search_path, files=[], variables={}, on_host=False)

    def tree_seen_as(self, tree: Path) -> Path:
        return TREE

    def scratch_seen_as(self, scratch: Path) -> Path:
        return SCRATCH

    @contextlib.contextmanager
    def stage(self, access: Access) -> Iterator[Stage]:
        reusable = False

        def run(argv: Sequence[str], environment: Mapping[str, str], watch: Watch) -> int:
            nonlocal reusable
            hand_over(container.files / "private")
            watch.process_ids = container.process_ids
            ending = run_in_container(container, argv, environment, watch)
            if ending.out_of_memory:
                watch.remark(self._profile.limits.out_of_memory)
            reusable = ending.clean and not access.writable and not access.lasting
            return ending.exit_code

        for place in (access.tree, *access.writable):
            hand_over(place)
        describe = partial(self._describe, access)
        network = "".join(access.joins)
        if access.lasting:
            container = start_container(self._slot, side_name(self._slot), describe, network)
        else:
            container = claim_container(self._slot, self._signature(access), describe, network)
        scratch = container.files / "private" / "0"
        try:
            others = [place for place in scratch.parent.iterdir() if place != scratch]
            yield Stage(scratch, run, others, container.set_paused)
        finally:
            if reusable:
                mount_points = _temporary_mount_points(access, container.files)
                for directory in scratch.parent.iterdir():
                    _empty(directory, mount_points)
                container.rest()
            else:
                if access.lasting:
                    container.kill_processes()
                container.remove()

    @property
    def _image(self) -> dict[str, Any]:
        self._found_image = self._found_image or require_image(self._profile.image)
        return self._found_image

    def _signature(self, access: Access) -> str:
        """Identify the mounts by inode: a mount does not follow a folder that is made anew."""
        mounted = [access.tree, *_readable(access), *access.writable, *access.packages.values()]
        inodes = [(str(path), path.stat().st_ino) for path in mounted]
        # A mount point that is deleted frees its number, but an untouched one keeps its time.
        points = [(name, (access.tree / name).stat().st_ctime_ns) for name in access.packages]
        reach = (access.network, access.joins, access.writes_tree)
        facts = (self._image["Id"], self._profile.limits, reach, inodes, points)
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def _describe(self, access: Access, files: Path) -> dict[str, Any]:
        limits = self._profile.limits
        mounts = _mounts(access, files)
        volumes = set(self._image["Config"].get("Volumes") or ()) - mounts.keys()
        host_config = engine().create_host_config(
            # Unlike `binds`, these fail where the engine cannot see our paths.
            mounts=[
                {"Type": "bind", "Source": str(source), "Target": place, "ReadOnly": read_only}
                for place, (source, read_only) in mounts.items()
            ],
            # Podman would make /run writable, and what a command left there would reach the next.
            tmpfs={"/run": "mode=755"} | dict.fromkeys(volumes, "ro"),
            read_only=True,
            network_mode=_network_mode(access),
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=limits.memory_bytes,
            memswap_limit=limits.memory_bytes,
            cpu_period=100_000,
            cpu_quota=round(limits.cpus * 100_000),
            pids_limit=limits.processes,
            log_config={"Type": "none"},
        )
        return {
            "image": self._image["Id"],
            "entrypoint": ["/bin/sh", "-c", _KEEP_ALIVE],
            "user": f"{KEEPER}:{KEEPER}",
            "stop_signal": "SIGKILL",
            "hostname": None if access.joins else "localhost",
            "working_dir": "/",
            "healthcheck": {"Test": ["NONE"]},
            "use_config_proxy": False,  # The operator's proxies may hold passwords.
            "host_config": host_config,
        }


def _mounts(access: Access, files: Path) -> dict[str, tuple[Path, bool]]:
    """The source of each mount and whether it is read-only, by its path in the container."""
    for path in (*access.read_only, *access.packages.values()):
        if path.is_dir():
            make_readable(path)
    shown = {str(path): path for path in _readable(access)}
    for name, text in account_files(SCRATCH / "home").items():
        shown[name] = files / Path(name).name
        shown[name].write_text(text)
        shown[name].chmod(0o644)
    shown |= {str(TREE / name): source for name, source in access.packages.items()}

    writable = {str(path): path for path in access.writable} | {str(TREE): access.tree}
    private = list(_TEMPORARY)
    for name, source in access.packages.items():
        private += [TREE / name / cache for cache in cache_directories(source)]
    # Side by side: a command could swap one that lay inside another for a link.
    for number, place in enumerate(private):
        writable[str(place)] = files / "private" / str(number)
        writable[str(place)].mkdir(parents=True)
    for point in _temporary_mount_points(access, files):
        point.mkdir(parents=True, exist_ok=True)  # The engine would make it root's.
    if not access.writes_tree:
        shown[str(TREE)] = writable.pop(str(TREE))
    return {place: (source, place not in writable) for place, source in (shown | writable).items()}


def _readable(access: Access) -> list[Path]:
    """The paths to mount read-only, without tools that contain or lie in a hidden path."""
    hidden = [path.resolve() for path in access.hidden] if access.tools else []
    tools = [
        tool
        for tool in access.tools
        if not any(
            tool.resolve().is_relative_to(secret) or secret.is_relative_to(tool.resolve())
            for secret in hidden
        )
    ]
    return [path for path in (*tools, *access.read_only) if path.exists()]


def _network_mode(access: Access) -> str:
    if access.joins:
        return f"container:{access.joins[0]}"
    return "bridge" if access.network else "none"


def _temporary_mount_points(access: Access, files: Path) -> list[Path]:
    """The host's side of the mount points that lie in a temporary folder, such as /tmp."""
    return [
        files / "private" / str(number) / path.relative_to(place)
        for number, place in enumerate(_TEMPORARY)
        for path in (*_readable(access), *access.writable)
        if path.is_relative_to(place) and path.is_dir()
    ]


def _empty(directory: Path, mount_points: list[Path]) -> None:
    """Empty a folder except for mount points and their parents, whose removal undoes a mount."""
    directory.chmod(0o755)
    for path in list(directory.iterdir()):
        if is_directory(path) and any(point.is_relative_to(path) for point in mount_points):
            _empty(path, mount_points)
        else:
            remove(path)
