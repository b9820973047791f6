"""Where the tools of each language keep what set-up fetched for them.

Go, Cargo, Maven and Gradle take locks and write notes in their homes. So each later command gets a
home of its own, with links into the cache. The repository's set-up wrote that cache: nothing in
it is opened here.
"""

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from xml.sax.saxutils import escape

from agents.adapters.gateway.indexes import Indexes
from agents.adapters.sandbox.ecosystem_mirrors import (
    bundler_mirrors,
    cargo_index,
    go_settings,
    maven_mirrors,
)
from agents.disk import is_directory

_GRADLE_PROPERTIES = "org.gradle.daemon=false\norg.gradle.welcome=never\n"
_GRADLE_OFFLINE = """
startParameter.offline = true
// Otherwise a failure's message is only in a report, which nobody in the sandbox opens.
allprojects { tasks.withType(Test).configureEach { testLogging.exceptionFormat = 'full' } }
"""
_GRADLE_MIRROR = """
def mirror = { repositories ->
    repositories.withType(MavenArtifactRepository).configureEach {
        if (it.url.toString() == ArtifactRepositoryContainer.MAVEN_CENTRAL_URL) {
            it.url = '%s'
            it.allowInsecureProtocol = true
        }
    }
}
beforeSettings { mirror(it.pluginManagement.repositories) }
beforeSettings { mirror(it.dependencyResolutionManagement.repositories) }
allprojects { mirror(buildscript.repositories); mirror(repositories) }
"""
_WRAPPER_SOURCE = "maven/wrapper-source"  # A link whose target is a URL: read without opening.
_REWRITTEN = (".lck", ".lock", "trim.txt")
_WRAPPER_DEPTH = 3  # dists/NAME/HASH holds the lock file, beside the unpacked distribution.


def setup_variables(
    prefix: Path, mirrors: Mapping[str, str], indexes: Indexes | None = None
) -> dict[str, str]:
    """The variables of the set-up run, which may write to `prefix`. Adds mirrors to `indexes`."""
    indexes = indexes or Indexes()

    def shown(settings: Mapping[str, str]) -> dict[str, str]:
        values = {key: indexes.add_within(value) for key, value in settings.items()}
        # Another kind of address, such as ssh://, may still hold a login.
        return {key: value for key, value in values.items() if value and not {*"@?"} & {*value}}

    if index := shown({"cargo": cargo_index(mirrors) or ""}).get("cargo"):
        replacement = '[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nregistry = '
        _write(prefix / "cargo/config.toml", replacement + json.dumps(index, ensure_ascii=False))
    maven = shown(maven_mirrors(mirrors))
    _write(prefix / "maven/.m2/settings.xml", _maven_settings(maven, offline=False))
    _write(prefix / "maven/.m2/offline.xml", _maven_settings(maven, offline=True))
    _write(prefix / "gradle/gradle.properties", _GRADLE_PROPERTIES)
    central = next((maven[key] for key in ("central", "*", "external:*") if key in maven), None)
    if central:
        quoted = central.replace("\\", "\\\\").replace("'", "\\'")
        _write(prefix / "gradle/init.d/mirror.gradle", _GRADLE_MIRROR % quoted)
        (prefix / _WRAPPER_SOURCE).unlink(missing_ok=True)
        (prefix / _WRAPPER_SOURCE).symlink_to(central.rstrip("/"))
    bundler = shown(bundler_mirrors(mirrors))
    gems = "".join(f"{key}: {json.dumps(url)}\n" for key, url in bundler.items())
    _write(prefix / "bundler.yml", f"---\n{gems}")
    return {
        **shown(go_settings(mirrors)),
        **_go_places(prefix),
        "GOCACHE": str(prefix / "go-build"),
        "GOBIN": str(prefix / "bin"),
        "GOFLAGS": "-modcacherw",  # Or the cache could not be deleted.
        "CARGO_HOME": str(prefix / "cargo"),
        "CARGO_INSTALL_ROOT": str(prefix),
        **_maven_places(prefix / "maven"),
        **({"MVNW_REPOURL": central.rstrip("/")} if central else {}),
        "GRADLE_USER_HOME": str(prefix / "gradle"),
        "GEM_HOME": str(prefix / "gems"),
        "BUNDLE_USER_CONFIG": str(prefix / "bundler.yml"),
    }


def send_maven_through(prefix: Path, host: str, port: int) -> None:
    """Name a proxy in the settings that `setup_variables` wrote, before any command has run."""
    proxies = "".join(
        f"<proxy><id>{scheme}</id><protocol>{scheme}</protocol>"
        f"<host>{host}</host><port>{port}</port></proxy>"
        for scheme in ("http", "https")
    )
    file = prefix / "maven/.m2/settings.xml"
    text = file.read_text("utf-8")
    _write(file, text.replace("</settings>", f"<proxies>{proxies}</proxies></settings>"))


def run_variables(prefix: Path, scratch: Path, scratch_seen_as: Path) -> dict[str, str]:
    """The variables of later commands, which only read `prefix`. May put files into `scratch`."""
    home, home_seen_as = scratch / "home", scratch_seen_as / "home"
    variables = {"GOPROXY": "off", "CARGO_NET_OFFLINE": "true"}
    if is_directory(prefix / "go"):
        variables |= _go_places(prefix)
    if is_directory(prefix / "go-build"):
        # Its entries are named by their inputs, so an old one is never taken for changed code.
        _link_below(prefix / "go-build", home / "go-build", 1)
        variables["GOCACHE"] = str(home_seen_as / "go-build")
    if is_directory(prefix / "gems"):
        variables["GEM_HOME"] = str(prefix / "gems")
    _link(prefix / "cargo", home / ".cargo", "registry", "git", "config.toml")

    if _link(prefix / "maven/.m2", home / ".m2", "repository", "wrapper"):
        (home / ".m2/settings.xml").symlink_to(prefix / "maven/.m2/offline.xml")
        variables |= _maven_places(home_seen_as)
        # The wrapper files its Maven under a hash of the URL that it came from.
        with contextlib.suppress(OSError):
            variables["MVNW_REPOURL"] = os.readlink(prefix / _WRAPPER_SOURCE)

    if is_directory(prefix / "gradle") and is_directory(prefix / "gradle/caches"):
        gradle = home / ".gradle"
        _write(gradle / "gradle.properties", _GRADLE_PROPERTIES)
        _write(gradle / "init.d/offline.gradle", _GRADLE_OFFLINE)
        # The cache knows each module by the repository that it came from.
        _link(prefix / "gradle/init.d", gradle / "init.d", "mirror.gradle")
        _link_below(prefix / "gradle/wrapper", gradle / "wrapper", _WRAPPER_DEPTH)
        _link_below(prefix / "gradle/jdks", gradle / "jdks", 0)
        variables["GRADLE_USER_HOME"] = str(home_seen_as / ".gradle")
        variables["GRADLE_RO_DEP_CACHE"] = str(prefix / "gradle/caches")
    return variables


def _go_places(prefix: Path) -> dict[str, str]:
    return {"GOPATH": str(prefix / "go"), "GOMODCACHE": str(prefix / "go/pkg/mod")}


def _maven_places(home: Path) -> dict[str, str]:
    # Java takes the home directory from the list of users, and not from HOME.
    return {"MAVEN_OPTS": f"-Duser.home={home}", "MAVEN_USER_HOME": str(home / ".m2")}


def _maven_settings(mirrors: Mapping[str, str], *, offline: bool) -> str:
    """Maven's settings.xml. Even offline, it accepts only files from repositories listed there."""
    entries = "".join(
        f"<mirror><id>mirror-{number}</id><mirrorOf>{escape(pattern)}</mirrorOf>"
        f"<url>{escape(url)}</url></mirror>"
        for number, (pattern, url) in enumerate(mirrors.items())
    )
    mode = str(offline).lower()
    return f"<settings><offline>{mode}</offline><mirrors>{entries}</mirrors></settings>\n"


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def _link(source: Path, place: Path, *names: str) -> bool:
    present = [name for name in names if os.path.lexists(source / name)]
    for name in present:
        place.mkdir(parents=True, exist_ok=True)
        (place / name).symlink_to(source / name)
    return bool(present)


def _link_below(source: Path, place: Path, depth: int) -> None:
    """Mirror `source` with real folders down to `depth`, and links to what tools only read."""
    if is_directory(source):
        place.mkdir(parents=True, exist_ok=True)
        for entry in os.scandir(source):
            if depth and entry.is_dir(follow_symlinks=False):
                _link_below(source / entry.name, place / entry.name, depth - 1)
            elif not entry.name.endswith(_REWRITTEN):
                os.symlink(entry.path, f"{place}/{entry.name}")
