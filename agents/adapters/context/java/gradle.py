"""A Gradle build. Its scripts are programs, so they are only searched for well-known words."""

import re
import shlex

from agents.adapters.context.files import RepositoryFiles
from agents.adapters.context.findings import Findings
from agents.adapters.context.folders import is_auxiliary
from agents.adapters.context.shell import until_one_fails, whether_or_not_it_fails

GRADLE_FILES = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")

# Gradle fetches what tests need at run time only when their task runs. This lets it run empty.
_RUN_NO_TEST = (
    "allprojects { tasks.withType(Test).configureEach { ignoreFailures = true; "
    'filter { includeTestsMatching "NoSuchTest"; failOnNoMatchingTests = false } } }'
)
_CHECKS = {
    r"^[ \t]*(spotless|configure<[\w.]*SpotlessExtension>) \{": "spotlessCheck",
    r"""^[ \t]*(id ?\(? ?["']|apply plugin: ["']|`)?checkstyle["'`)]*[ \t]*$""": "checkstyleMain",
    r"""^[ \t]*id\W+org\.jlleitschuh\.gradle\.ktlint["'](?!.*apply.false)""": "ktlintCheck",
}
_MOST_SCRIPTS = 200


def read_gradle(files: RepositoryFiles, has_tests: bool) -> tuple[Findings, str]:
    """The build's commands, and the text that names its dependencies and plugins."""
    paths = files.ending(".gradle", ".gradle.kts", "libs.versions.toml")
    scripts = {path: _code(files, path) for path in paths[:_MOST_SCRIPTS] if not is_auxiliary(path)}
    declared = "\n".join(scripts.values())
    gradle = _program(files)
    tasks = " ".join(task for sign, task in _CHECKS.items() if re.search(sign, declared, re.M))
    lint_command = f"{gradle} {tasks} --continue" if tasks else None
    setup_command = f"{gradle} assemble"
    if has_tests:
        script = f"echo {shlex.quote(_RUN_NO_TEST)} > no-tests.gradle"
        setup_command = f"{script} && {setup_command} test -I no-tests.gradle"
    findings = Findings(
        languages=(),
        setup_command=until_one_fails([setup_command, whether_or_not_it_fails(lint_command)]),
        test_command=f"{gradle} test --continue",
        lint_command=lint_command,
        build_command=f"{gradle} assemble",
        # Dependencies are often listed in the build's own code.
        setup_inputs=files.starting("buildSrc/src/main/", "build-logic/src/main/"),
    )
    return findings, declared


def _code(files: RepositoryFiles, path: str) -> str:
    return re.sub(r"(?m)(^|[ \t])(//|#).*", "", files.text(path, 200_000))


def _program(files: RepositoryFiles) -> str:
    if not files.has("gradlew") or not files.has("gradle/wrapper/gradle-wrapper.jar"):
        return "gradle"
    return "./gradlew" if files.is_executable("gradlew") else "bash ./gradlew"
