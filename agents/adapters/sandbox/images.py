"""The image for a repository's stack, and the trial of whether Docker can run its commands."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence

from agents.adapters.sandbox.availability import SandboxFault, one_line
from agents.adapters.sandbox.containers import vacate
from agents.adapters.sandbox.engine import engine_problem, require_image
from agents.adapters.sandbox.profile import Profile
from agents.adapters.sandbox.sandbox import open_sandbox

# Official images, in the variants that have git and, but for Java's, a C compiler.
_BY_LANGUAGE = {
    "python": "python:3.12-bookworm",
    "javascript": "node:22-bookworm",
    "typescript": "node:22-bookworm",
    "go": "golang:1-bookworm",
    "rust": "rust:1-bookworm",
    "java": "maven:3-eclipse-temurin-21",
    "kotlin": "maven:3-eclipse-temurin-21",
    "ruby": "ruby:3.3-bookworm",
}
_OFFICIAL = re.compile(
    r"(?:docker\.io/)?(?:library/)?"
    r"(?:python|pypy|node|golang|rust|ruby|maven|gradle|eclipse-temurin|amazoncorretto|clojure|php"
    r"|composer|elixir|erlang|haskell|swift|dart|perl|gcc|debian|ubuntu|fedora|buildpack-deps"
    r"|mcr\.microsoft\.com/[\w./-]+|ghcr\.io/astral-sh/uv|oven/bun)"
    r"(?::[\w.-]+)?(?:@sha256:\w+)?"
)
_GRADLE = "gradle:8-jdk21"
# A program that the image must have, by the words in a command that call for it. Set-up can
# bring in tools such as uv and pnpm, but not what they run on.
_CALLS = {
    "python3": r"python[\d.]*|pip3?|pytest|uv|poetry",
    "node": r"node|npm|npx|pnpm|yarn",
    "java": r"\./(?:mvnw|gradlew)",
    **{name: name for name in ("go", "cargo", "mvn", "gradle", "bundle", "ruby", "make")},
}
_HAS_VENV = "python3 -c 'import ensurepip, venv' 2>/dev/null || echo python3-venv"
_TRIAL_SECONDS = 60


def image_for(languages: Sequence[str], package_managers: Sequence[str]) -> str:
    """The default image for a stack. Both lists have their main entry first."""
    language = next((name for name in languages if name in _BY_LANGUAGE), "python")
    if language in ("java", "kotlin") and "gradle" in package_managers:
        return _GRADLE
    return _BY_LANGUAGE[language]


def is_official(image: str) -> bool:
    """Whether a repository may name the image itself.

    The engine pulls from any address with the operator's login, and holds private images too.
    """
    return bool(_OFFICIAL.fullmatch(image))


def programs_called(commands: Iterable[str]) -> list[str]:
    text = "\n".join(commands)
    return [
        program
        for program, words in _CALLS.items()
        if re.search(rf"(?:^|[;&|(])\s*(?:\w+=\S*\s+)*(?:{words})(?![^\s;&|)])", text, re.MULTILINE)
    ]


def docker_problem(
    profile: Profile,
    programs: Sequence[str] = (),
    *,
    cancelled: Callable[[], bool] = lambda: False,
    on_pull: Callable[[], None] = lambda: None,
) -> str | None:
    """Why a container cannot do the work, with the fix, or None if one has just run."""
    if problem := engine_problem():
        return problem
    try:
        require_image(profile.image, cancelled, on_pull)
        return _try_container(profile, ["git", *programs])
    except SandboxFault as fault:
        return str(fault)


def _try_container(profile: Profile, programs: Sequence[str]) -> str | None:
    assert profile.slot
    tree = profile.slot / "trial"
    tree.mkdir(parents=True, exist_ok=True)
    script = f"""
        for name in {shlex.join(programs)}; do command -v $name >/dev/null || echo $name; done
        {_HAS_VENV if "python3" in programs else ""}
        : > written
    """
    try:
        sandbox = open_sandbox(profile, workspace=tree, hidden=[])
        result = sandbox.run(script, timeout=_TRIAL_SECONDS)
        shares_files = (tree / "written").exists()
    finally:
        vacate(profile.slot)
    if not shares_files:
        return (
            f"Docker's containers cannot write this server's files ({one_line(result.output)}): "
            "use an engine on this machine that is not rootless and does not remap users."
        )
    if missing := result.output.split():
        return (
            f"The image {profile.image} lacks {', '.join(missing)}: "
            "name one that has all the tools on the repository's admin page."
        )
    return None
