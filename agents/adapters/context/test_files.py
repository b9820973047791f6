"""Which files belong to a project's tests, going by each language's naming habits."""

import re

_FOLDER = re.compile(
    r"""
    tests?|specs?|testing|e2e|cypress|testdata|test[-_]?(?:fixtures|helpers?|utils?|suite|data)
    |__(?:tests?|mocks|snapshots|fixtures)__
    |.+[-_.]tests?
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Gradle's source sets and .NET's projects. Case matters: "latest" and "contests" are neither.
_CAMEL_FOLDER = re.compile(r".*[a-z.]Tests?|.+\.Specs")
_FILE = re.compile(
    r"""
    (?:test_.*|.*_tests?|tests?|conftest)\.py
    |(?:.*[-_.])?(?:test|spec|cy|test-d)\.[cm]?[jt]sx?
    |(?:(?:jest|vitest)\.setup|setupTests)\.[cm]?[jt]sx?
    |.*_test\.go
    |(?:.*_)?tests?\.rs
    |(?:test_.*|.*_test|.*_spec|spec_helper|rails_helper)\.rb
    |(?:.+(?:Tests?|TestCase)|.*[a-z0-9]IT)\.(?:java|kt|scala|groovy|php|cs)
    |.*\.(?:snap|ambr|golden)
    """,
    re.VERBOSE,
)
# A "spec" is as often a design document as a test.
_PROSE = (".md", ".mdx", ".rst", ".adoc")


def is_test_file(path: str) -> bool:
    """Whether the file is a test, or a helper, fixture or snapshot for tests."""
    *folders, name = path.split("/")
    if name.lower().endswith(_PROSE):
        folders = [folder for folder in folders if folder.lower() not in ("spec", "specs")]
    return bool(_FILE.fullmatch(name)) or any(
        _FOLDER.fullmatch(folder) or _CAMEL_FOLDER.fullmatch(folder) for folder in folders
    )
