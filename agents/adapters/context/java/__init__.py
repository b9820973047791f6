"""Java and Kotlin: Maven and Gradle, with or without their wrappers."""

import dataclasses
import re

from agents.adapters.context.files import RepositoryFiles, column_count
from agents.adapters.context.findings import EVERYTHING_BELOW, Findings
from agents.adapters.context.java.gradle import GRADLE_FILES, read_gradle
from agents.adapters.context.java.maven import read_maven

__all__ = ["GRADLE_FILES", "detect_java"]

# Each name, and the word that shows it among a build's dependencies and plugins.
_FRAMEWORKS = {
    "spring-boot": r"spring-boot|springframework\.boot",
    "quarkus": "quarkus",
    "micronaut": "micronaut",
    "dropwizard": "dropwizard-core",
    "vertx": "vertx",
    "ktor": "ktor",
    "android": r"com\.android\.(application|library)",
}
_TEST_FRAMEWORKS = {
    "junit": r"junit|spring-boot-starter[\w-]{0,40}-test",
    "testng": "testng",
    "spock": "spock",
    "kotest": "kotest",
}
_LINTERS = {name: rf"\b{name}\b" for name in ("checkstyle", "pmd", "spotbugs", "detekt", "ktlint")}
_FORMATTERS = {
    "spotless": "spotless",
    "google-java-format": "google-?java-?format|fmt-maven-plugin",
    "spring-javaformat": "spring.javaformat",
}
_PROGRAMS = tuple(
    f"{name}.{language}" for name in ("Application", "Main", "App") for language in ("java", "kt")
)
_MOST_PROGRAMS_READ = 50


def detect_java(files: RepositoryFiles) -> Findings:
    has_tests = any(
        re.search(r"(^|/)(src/)?tests?/", p) for p in files.ending(".java", ".kt", ".groovy")
    )
    build, declared = (read_maven if files.has("pom.xml") else read_gradle)(files, has_tests)
    managers = ["maven"] * files.has("pom.xml") + ["gradle"] * files.has(*GRADLE_FILES)
    return dataclasses.replace(
        build,
        languages=("java", "kotlin"),
        frameworks=_mentioned(_FRAMEWORKS, declared),
        package_managers=managers,
        test_frameworks=_mentioned(_TEST_FRAMEWORKS, declared),
        linters=_mentioned(_LINTERS, declared),
        formatters=_mentioned(_FORMATTERS, declared),
        entry_points=_entry_points(files),
        line_length=_line_length(files),
        members=EVERYTHING_BELOW,
        setup_compiles=True,
        lacks_tests=not has_tests,
    )


def _mentioned(signs: dict[str, str], declared: str) -> list[str]:
    return [name for name, sign in signs.items() if re.search(sign, declared, re.IGNORECASE)]


def _entry_points(files: RepositoryFiles) -> list[str]:
    likely = [path for path in files.ending(".java", ".kt") if "src/main/" in path]
    if len(likely) > _MOST_PROGRAMS_READ:
        likely = [path for path in likely if path.endswith(_PROGRAMS)]
    main = re.compile(r"\b(void|fun) main ?\(")
    return [path for path in likely[:_MOST_PROGRAMS_READ] if main.search(files.text(path, 100_000))]


def _line_length(files: RepositoryFiles) -> int | None:
    for path in files.ending("checkstyle.xml")[:5]:
        limit = files.xml(path).find(".//module[@name='LineLength']/property[@name='max']")
        if limit is not None:
            return column_count(limit.get("value"))
    return None
