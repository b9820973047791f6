"""Which files decide what a repository installs."""

import re

_NAMES = frozenset(
    name
    for ecosystem in (
        "pyproject.toml setup.py setup.cfg tox.ini tox.toml pipfile pipfile.lock poetry.lock",
        "poetry.toml uv.lock uv.toml pdm.lock pixi.toml pixi.lock pip.conf .python-version",
        "environment.yml environment.yaml conda-lock.yml",
        "package.json package-lock.json npm-shrinkwrap.json .npmrc .nvmrc .node-version",
        "pnpm-lock.yaml pnpm-workspace.yaml .pnpmfile.cjs yarn.lock .yarnrc .yarnrc.yml",
        "bun.lock bun.lockb bunfig.toml deno.json deno.jsonc deno.lock",
        "go.mod go.sum go.work go.work.sum",
        "cargo.toml cargo.lock rust-toolchain rust-toolchain.toml",
        "pom.xml build.sbt",
        "gradle.lockfile libs.versions.toml gradle-wrapper.properties maven-wrapper.properties",
        "gradle.properties gradlew gradle-wrapper.jar mvnw maven-wrapper.jar",
        "gemfile gemfile.lock gems.rb gems.locked .ruby-version",
        "composer.json composer.lock mix.exs mix.lock pubspec.yaml pubspec.lock",
        "package.swift package.resolved podfile podfile.lock stack.yaml cabal.project",
        "packages.config packages.lock.json directory.packages.props nuget.config",
        "conanfile.txt conanfile.py vcpkg.json flake.nix flake.lock .tool-versions .gitmodules",
    )
    for name in ecosystem.split()
)
_PATTERNS = re.compile(
    r"""(^|/)(
        ([^/]*[-_.])?(requirements|constraints)([-_.][^/]*)?\.(txt|in)
      | requirements/.+\.(txt|in)
      | pylock(\.[^/]+)?\.toml
      | [^/]+\.(gemspec|csproj|fsproj|vbproj|cabal)
      | \.cargo/config(\.toml)?
      | [^/]+\.gradle(\.kts)?
      | \.mvn/(extensions\.xml|settings\.xml|maven\.config|jvm\.config)
      | \.bundle/config
      | \.yarn/(releases|plugins|patches)/.+
      | patches/[^/]+[@+][^/]*\.patch
    )$""",
    re.VERBOSE,
)
# How those patterns can end. It spares most of a large repository's files the search.
_ENDINGS = (
    *(".txt", ".in", ".toml", ".gemspec", "proj", ".cabal", "config"),
    *(".gradle", ".kts", ".xml", ".patch"),
)


def is_manifest(path: str) -> bool:
    """Whether a repository path is a manifest. Case is ignored, as on some file systems."""
    path = path.lower()
    if path.rpartition("/")[2] in _NAMES:
        return True
    return (path.endswith(_ENDINGS) or ".yarn/" in path) and bool(_PATTERNS.search(path))
