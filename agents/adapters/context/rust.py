"""Rust: Cargo packages and workspaces."""

import posixpath
import re

from agents.adapters.context.ci import ci_text
from agents.adapters.context.files import RepositoryFiles, column_count, strings, table
from agents.adapters.context.findings import EVERYTHING_BELOW, Findings
from agents.adapters.context.folders import workspace_members

_FRAMEWORKS = ("axum", "actix-web", "rocket", "warp", "tonic", "tauri", "bevy", "tokio", "clap")
_RUSTFMT_WIDTH = 100


def detect_rust(files: RepositoryFiles) -> Findings:
    manifest = files.toml("Cargo.toml")
    if not manifest:
        return Findings(languages=("rust",), package_managers=["cargo"])
    workspace = table(manifest, "workspace")
    members = workspace_members(files, "Cargo.toml", strings(workspace.get("members")))
    crates = {folder: files.toml(posixpath.join(folder, "Cargo.toml")) for folder in ("", *members)}
    used = {name for crate in crates.values() for name in table(crate, "dependencies")}
    # A workspace that names its default members has left the others out for a reason.
    scope = " --workspace" if "workspace" in manifest and "default-members" not in workspace else ""

    checks = ci_text(files)
    features = {name for crate in crates.values() for name in table(crate, "features")}
    needs_nightly = any(re.search("nightly|unstable", name) for name in features)
    tests_everything = (
        re.search(r"cargo test\b.{0,200}--all-features", checks) and not needs_nightly
    )
    test_scope = scope + (" --all-features" if tests_everything else "")
    rustfmt = files.toml("rustfmt.toml") or files.toml(".rustfmt.toml")
    has_clippy = (
        files.has("clippy.toml", ".clippy.toml")
        or any("clippy" in table(holder, "lints") for holder in (manifest, workspace))
        or "clippy" in checks
    )
    # Both are optional parts of a toolchain, so only a project that uses them is held to them.
    lint_command = None
    if has_clippy:
        strict = re.search(r"clippy\b.{0,200}(-D|--deny)[ =]?warnings", checks)
        lint_command = f"cargo clippy{scope}" + (" -- -D warnings" if strict else "")
    elif re.search(r"cargo fmt\b.{0,200}--check", checks):
        lint_command = "cargo fmt --all --check"
    return Findings(
        languages=("rust",),
        frameworks=[name for name in _FRAMEWORKS if name in used],
        package_managers=["cargo"],
        test_frameworks=["cargo-test"],
        linters=["clippy"] if has_clippy else [],
        formatters=["rustfmt"],
        entry_points=_entry_points(files, list(crates)),
        setup_command="cargo fetch",
        test_command=f"cargo test{test_scope} --no-fail-fast",
        lint_command=lint_command,
        build_command=f"cargo build{scope}",
        line_length=column_count(rustfmt.get("max_width")) or _RUSTFMT_WIDTH,
        members=EVERYTHING_BELOW,
    )


def _entry_points(files: RepositoryFiles, folders: list[str]) -> list[str]:
    programs = []
    for folder in folders:
        crate = files.within(folder)
        listed = crate.toml("Cargo.toml").get("bin")
        paths = [table(entry).get("path") for entry in listed] if isinstance(listed, list) else []
        paths += ["src/main.rs", *crate.starting("src/bin/")]
        programs += [posixpath.normpath(posixpath.join(folder, path)) for path in strings(paths)]
    libraries = [posixpath.join(folder, "src/lib.rs") for folder in folders]
    return list(filter(files.has, programs)) or list(filter(files.has, libraries))
