"""JavaScript and TypeScript: npm, pnpm, Yarn and Bun, with their workspaces."""

import posixpath
import re

from agents.adapters.context.ci import ci_lines
from agents.adapters.context.files import RepositoryFiles, Table, column_count, strings, table
from agents.adapters.context.findings import EVERYTHING_BELOW, Findings
from agents.adapters.context.folders import is_auxiliary, workspace_members
from agents.adapters.context.shell import can_judge_offline, never_ends

_LANGUAGES = ("javascript", "typescript")
_FRAMEWORKS = {
    **{name: name for name in ("next", "nuxt", "astro", "react", "vue", "svelte")},
    **{name: name for name in ("express", "fastify", "koa", "hono", "electron")},
    "@angular/core": "angular",
    "@nestjs/core": "nestjs",
}
_RUNNERS = {"vitest": "vitest run", **{n: n for n in ("jest", "mocha", "ava", "tap", "jasmine")}}
# Each linter, the start of its configuration's name, and how it is run.
_LINTERS = {
    "eslint": ((".eslintrc", "eslint.config."), "eslint ."),
    "biome": (("biome.json",), "biome lint ."),
    "oxlint": ((".oxlintrc",), "oxlint"),
    "xo": (("xo.config.",), "xo"),
    "standard": ((), "standard"),
}
_RUN_TOOL = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}
_PRETTIER = (".prettierrc", "prettier.config.")
_NODE_TEST = re.compile(r"(^|/)(test/.+|test(-[^/]+)?|[^/]+[._-]test)\.[cm]?js$")
_DELEGATES = re.compile(r"\b(turbo|lerna|nx|workspaces?)\b|\s(--filter|--recursive|-r|-ws)\b")
_CALLS = re.compile(r"\b(?:npm|pnpm|yarn|bun|run-[sp]|npm-run-all2?|node --run)\b([^;&|]*)")
_TEST_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun)(?: run)? ((?:\w+[:-])?tests?(?:[:-][\w:-]+)?)$")
_NAMES_TESTS = re.compile(r"(?:tests?|e2e)(?:[:-][\w:-]+)?")
_STARTED = re.compile(r"\b(?:node|nodemon|tsx) ([\w./-]{1,200}\.[cm]?[jt]s)\b")
_SOURCES = ("src/main", "src/index", "index", "server", "app")
_MOST_CALLED = 50
_MOST_TESTS_READ = 20


def detect_node(files: RepositoryFiles) -> Findings | None:
    package = files.json("package.json")
    has_manifest = files.has("package.json")
    uses_node_test = _uses_node_test(files)
    if not has_manifest and not uses_node_test:
        return None
    globs = _workspace_globs(files, package)
    folders = workspace_members(files, "package.json", globs)
    members = {folder: files.json(f"{folder}/package.json") for folder in folders}
    declared = set().union(*map(_dependencies, (package, *members.values())))
    tools = {name.replace("@biomejs/", "") for name in _dependencies(package)}
    manager, version = _package_manager(files, package)
    run_tool = _RUN_TOOL[manager]

    def script(*names: str) -> str | None:
        """The command for the first of these scripts that the sandbox can run."""
        for name in names:
            text = _script_text(package, name)
            members_can = not _DELEGATES.search(text) or _all_can_run(members, name)
            if text and can_judge_offline(text) and members_can:
                is_short = name == "test" and manager != "bun"  # `bun test` is its own runner.
                return f"{manager} test" if is_short else f"{manager} run {name}"
        return None

    def in_members(name: str) -> str | None:
        if any(_script_text(member, name) for member in members.values()):
            return _in_each_member(manager, version, name) if _all_can_run(members, name) else None
        return None

    script_words = re.findall(r"[\w-]+", _script_text(package, "test"))
    member_words = re.findall(
        r"[\w-]+", " ".join(_script_text(m, "test") for m in members.values())
    )
    runners = [
        name
        for name in _RUNNERS
        if name in {*declared, *script_words, *member_words}
        or files.starting(f"{name}.config.", f".{name}rc")
    ]
    runners.sort(key=lambda name: name not in script_words)
    if "--test" in script_words or (uses_node_test and not runners):
        runners.insert(0, "node:test")
    if "react-scripts" in script_words and not runners:
        runners.append("jest")
    in_ci = [found[1] for found in map(_TEST_SCRIPT.match, ci_lines(files)) if found]
    for_ci = [name for name in in_ci if "ci" in re.split("[:-]", name)]
    test_command = script(*for_ci, "test", "test:unit") or in_members("test") or script(*in_ci)
    if not test_command and runners[:1] == ["node:test"]:
        test_command = "node --test"
    elif not test_command and (at_top := [name for name in runners if name in tools]):
        test_command = f"{run_tool} {_RUNNERS[at_top[0]]}"

    configured = [
        name
        for name, (starts, _) in _LINTERS.items()
        if files.starting(*starts) or name in package or f"{name}Config" in package
    ]
    lint_words = re.findall(r"[\w-]+", _script_text(package, "lint"))
    lint_command = script("lint", "lint:check") or in_members("lint")
    if not lint_command and (installed := [name for name in configured if name in tools]):
        lint_command = f"{run_tool} {_LINTERS[installed[0]][1]}"

    has_prettier = bool(files.starting(*_PRETTIER)) or "prettier" in {*package, *tools}
    return Findings(
        languages=_LANGUAGES[::-1] if files.has("tsconfig.json") else _LANGUAGES,
        frameworks=[name for dependency, name in _FRAMEWORKS.items() if dependency in declared],
        package_managers=[manager] if has_manifest else [],
        test_frameworks=runners,
        linters=[name for name in _LINTERS if name in {*configured, *lint_words, *tools}],
        formatters=["prettier"] * has_prettier
        + [n for n in ("biome", "oxfmt") if n in {*configured, *tools}],
        entry_points=[
            path
            for folder, manifest in {"": package, **members}.items()
            for path in _entry_points(files, folder, manifest)
        ],
        setup_command=_setup_command(files, package, manager, version),
        test_command=test_command,
        lint_command=lint_command,
        build_command=script("build") or in_members("build") or script("typecheck", "type-check"),
        line_length=_line_length(files, package),
        members=EVERYTHING_BELOW if test_command else tuple(globs),
        left_out=_packages_apart(files, package, folders) if test_command else [],
    )


def tests_that_cannot_run(files: RepositoryFiles) -> list[str]:
    """The names of the package's test scripts that the sandbox cannot run."""
    package = files.json("package.json")
    names = filter(_NAMES_TESTS.fullmatch, table(package, "scripts"))
    texts = {name: _script_text(package, name) for name in names}
    return [
        name for name, text in texts.items() if not (can_judge_offline(text) or never_ends(text))
    ]


def _packages_apart(files: RepositoryFiles, package: Table, members: list[str]) -> list[str]:
    """Packages with their own test script, which the top package's tests do not reach."""
    named = {"", *members, *re.findall(r"\w[\w./-]*\w", _script_text(package, "test"))}
    return [
        path
        for path in files.named("package.json")
        if posixpath.dirname(path) not in named
        and not is_auxiliary(path)
        and _script_text(files.json(path), "test")
    ]


def _package_manager(files: RepositoryFiles, package: Table) -> tuple[str, str]:
    """The package manager's name, and a version that reads the repository's lock file."""
    pinned = re.match(
        r"(npm|pnpm|yarn|bun)@(\d{1,4}(?:\.\d+){0,2})", str(package.get("packageManager"))
    )
    if pinned:
        return pinned[1], pinned[2]
    if files.has("pnpm-lock.yaml", "pnpm-workspace.yaml"):
        lock = re.search(r"lockfileVersion: ['\"]?(\d+)", files.text("pnpm-lock.yaml", 200))
        return "pnpm", {"5": "7", "6": "8"}.get(lock[1] if lock else "", "10")
    if files.has("yarn.lock"):
        return "yarn", "4" if "__metadata:" in files.text("yarn.lock", 500) else "1"
    if files.has("bun.lock", "bun.lockb") and not files.has("package-lock.json"):
        return "bun", "1"
    return "npm", ""


def _setup_command(
    files: RepositoryFiles, package: Table, manager: str, version: str
) -> str | None:
    """An install command that follows the lock file, but also installs new dependencies."""
    if not package:
        return None
    if manager == "pnpm":
        return f"npm install --global pnpm@{version} && pnpm install --no-frozen-lockfile"
    if manager == "bun":
        return f"npm install --global bun@{version} && bun install"
    if manager == "yarn" and version.partition(".")[0] == "1":
        return f"npm install --global yarn@{version} && yarn install"
    if manager == "yarn":
        return f"npm install --global @yarnpkg/cli-dist@{version} && yarn install --no-immutable"
    if not any(package.get(key) for key in ("dependencies", "devDependencies", "workspaces")):
        return None
    if files.has("package-lock.json", "npm-shrinkwrap.json"):
        return "npm install --no-save"
    return "npm install --no-package-lock"


def _uses_node_test(files: RepositoryFiles) -> bool:
    likely = [path for path in files.ending(".js", ".cjs", ".mjs") if "test" in path]
    tests = [path for path in likely if _NODE_TEST.search(path)]
    return any("node:test" in files.text(path, 4000) for path in tests[:_MOST_TESTS_READ])


def _dependencies(package: Table) -> set[str]:
    return {*table(package, "dependencies"), *table(package, "devDependencies")}


def _workspace_globs(files: RepositoryFiles, package: Table) -> list[str]:
    listed = files.yaml("pnpm-workspace.yaml").get("packages") or package.get("workspaces")
    return strings(table(listed).get("packages", listed))


def _script_text(package: Table, name: str) -> str:
    """A script together with those that it runs. Empty if there is none."""
    scripts = {k: v for k, v in table(package, "scripts").items() if isinstance(v, str) and v}
    if name not in scripts or "no test specified" in scripts[name]:  # What `npm init` writes.
        return ""
    reached = [name]
    for current in reached:  # It grows as scripts are found.
        called = {f"pre{current}", f"post{current}"}
        for words in _CALLS.findall(scripts[current]):
            called |= set(re.findall(r"[\w:.*-]+", words))
        starts = tuple(word.rstrip("*") for word in called if word.endswith(":*"))
        found = [other for other in scripts if other in called or other.startswith(starts)]
        reached += [other for other in found if other not in reached][: _MOST_CALLED - len(reached)]
    return "\n".join(scripts[script] for script in reached)


def _all_can_run(members: dict[str, Table], name: str) -> bool:
    return all(can_judge_offline(_script_text(member, name)) for member in members.values())


def _in_each_member(manager: str, version: str, name: str) -> str:
    if manager == "pnpm":
        return f"pnpm --recursive --no-bail --if-present run {name}"
    if manager == "bun":
        return f"bun run --filter '*' {name}"
    if manager == "yarn" and int(version.partition(".")[0]) >= 4:
        # Run one by one, the members after a failing one would be left out.
        order = "--topological" if name == "build" else "--parallel --jobs 2"
        return f"yarn workspaces foreach --all {order} run {name}"
    # Older Yarn cannot pass over a member that lacks the script, and npm reads the same list.
    return f"npm run {name} --workspaces --if-present"


def _entry_points(files: RepositoryFiles, folder: str, package: Table) -> list[str]:
    programs = strings(list(table(package, "bin").values()) or package.get("bin"))
    started = _STARTED.findall(str(table(package, "scripts").get("start")))
    named = [*programs, *strings(package.get("main")), *started]
    # What the manifest names is often built, and an application's names nothing.
    sources = [f"{stem}.{end}" for stem in _SOURCES for end in ("ts", "tsx", "js", "jsx")]
    named, sources = (
        [posixpath.normpath(posixpath.join(folder, p)) for p in paths] for paths in (named, sources)
    )
    if any(map(files.has, named)):
        return named
    return [*named, *list(filter(files.has, sources))[:1]]


def _line_length(files: RepositoryFiles, package: Table) -> int | None:
    # These come as JSON, YAML, TOML or code, and the setting looks alike in all of them.
    for path in files.starting(*_PRETTIER, "biome.json", ".oxfmtrc"):
        setting = re.search(r"(?:print|line)Width[\"']?\s*[:=]\s*(\d+)", files.text(path))
        if setting:
            return column_count(setting[1])
    return column_count(table(package, "prettier").get("printWidth"))
