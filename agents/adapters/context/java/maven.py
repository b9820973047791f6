"""A Maven build and its modules."""

import posixpath
from xml.etree.ElementTree import Element

from agents.adapters.context.files import RepositoryFiles
from agents.adapters.context.findings import Findings
from agents.adapters.context.shell import until_one_fails, whether_or_not_it_fails

# Surefire fetches its runner only once it has test classes. This gives it those, and no method.
_RUN_NO_TEST = (
    "'-Dtest=*Test*#noSuchMethod' -DfailIfNoTests=false "
    "-Dsurefire.failIfNoSpecifiedTests=false -Dmaven.test.failure.ignore"
)
_CHECKS = {
    "spotless-maven-plugin": "spotless:check",
    "spring-javaformat-maven-plugin": "spring-javaformat:validate",
}
_MOST_MODULES = 500


def read_maven(files: RepositoryFiles, has_tests: bool) -> tuple[Findings, str]:
    """The build's commands, and the names of its dependencies and plugins."""
    if not files.xml("pom.xml").tag:
        return Findings(languages=()), ""
    poms = _poms(files)
    names = [name.text or "" for pom in poms for name in pom.iterfind(".//artifactId")]
    maven = _program(files)
    goals = " ".join(filter(None, map(_check, poms[0].iterfind("build/plugins/plugin"))))
    lint_command = f"{maven} {goals} -B" if goals else None
    setup_command = f"{maven} package -B {_RUN_NO_TEST if has_tests else '-DskipTests'}"
    findings = Findings(
        languages=(),
        setup_command=until_one_fails([setup_command, whether_or_not_it_fails(lint_command)]),
        test_command=f"{maven} test -B --fail-at-end",
        lint_command=lint_command,
        build_command=f"{maven} package -B -DskipTests",
    )
    return findings, "\n".join(names)


def _poms(files: RepositoryFiles) -> list[Element]:
    paths = ["pom.xml"]
    for path in paths:  # It grows as modules are found.
        for module in files.xml(path).iterfind("modules/module"):
            place = posixpath.join(posixpath.dirname(path), (module.text or "").strip())
            other = posixpath.normpath(place if place.endswith(".xml") else f"{place}/pom.xml")
            if files.has(other) and other not in paths and len(paths) < _MOST_MODULES:
                paths.append(other)
    return [files.xml(path) for path in paths]


def _check(plugin: Element) -> str | None:
    name = plugin.findtext("artifactId", "").strip()
    # Rules that are set for one execution only do not apply when the goal is called by name.
    if name == "maven-checkstyle-plugin" and plugin.findtext("configuration/configLocation"):
        return "checkstyle:check"
    return _CHECKS.get(name)


def _program(files: RepositoryFiles) -> str:
    # An older wrapper without its jar would download that in every run.
    is_whole = files.has(".mvn/wrapper/maven-wrapper.jar") or "only-script" in files.text(
        ".mvn/wrapper/maven-wrapper.properties"
    )
    if not files.has("mvnw") or not is_whole:
        return "mvn"
    return "./mvnw" if files.is_executable("mvnw") else "bash ./mvnw"
