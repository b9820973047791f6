"""Go: modules and workspaces."""

import posixpath
import re
import shlex

from agents.adapters.context.files import RepositoryFiles, column_count
from agents.adapters.context.findings import EVERYTHING_BELOW, Findings
from agents.adapters.context.folders import is_auxiliary
from agents.adapters.context.shell import until_one_fails

_FRAMEWORKS = {
    "gin-gonic/gin": "gin",
    "labstack/echo": "echo",
    "gofiber/fiber": "fiber",
    "go-chi/chi": "chi",
    "gorilla/mux": "gorilla",
    "spf13/cobra": "cobra",
    "grpc": "grpc",
}
_TEST_LIBRARIES = {"stretchr/testify": "testify", "onsi/ginkgo": "ginkgo"}
_MOST_PROGRAMS_READ = 50


def detect_go(files: RepositoryFiles) -> Findings:
    modules = _workspace_modules(files) or ["."]
    manifests = [posixpath.normpath(f"{module}/go.mod") for module in modules]
    required = "\n".join(_requirements(files, name) for name in manifests)
    if not _is_module(files, manifests[0]):
        return Findings(languages=("go",), package_managers=["go"])
    patterns = ["./..." if module == "." else f"./{module}/..." for module in modules]
    packages = shlex.join(patterns)
    has_code = bool(files.ending(".go"))

    download = None if files.has("vendor/modules.txt") else "go mod download"
    # Fills the build cache, and runs no test. Code that does not compile yet is the task's affair.
    compile_ahead = f"(go test -exec true {packages} || true; go vet {packages} || true)"

    golangci = "".join(map(files.text, files.starting(".golangci.")))
    linters = ["golangci-lint"] if files.starting(".golangci.") else []
    linters += ["staticcheck"] if files.has("staticcheck.conf") else []
    length = re.search(r"(?:line-length|max-len)\"? ?[:=] *(\d+)", golangci)
    return Findings(
        languages=("go",),
        frameworks=_used(_FRAMEWORKS, required),
        package_managers=["go"],
        test_frameworks=["go-test", *_used(_TEST_LIBRARIES, required)],
        linters=[*linters, "go-vet"],
        formatters=["gofmt", *(name for name in ("gofumpt", "goimports") if name in golangci)],
        entry_points=_entry_points(files),
        setup_command=until_one_fails([download, compile_ahead if has_code else None]),
        test_command=f"go test {packages}",
        lacks_tests=not files.ending("_test.go"),
        # golangci-lint is no dependency of the module, so set-up does not bring it.
        lint_command=f"go vet {packages}",
        build_command=f"go build -o /dev/null {packages}",
        line_length=column_count(length[1]) if length else None,
        # Go refuses to work in a module that the workspace above it leaves out.
        members=EVERYTHING_BELOW if files.has("go.work") else (),
    )


def _workspace_modules(files: RepositoryFiles) -> list[str]:
    text = re.sub(r"//.*", "", files.text("go.work"))
    uses = re.findall(r"^[ \t]*use\b[ \t]*(?:\(([^()]*)\)|(.+))", text, re.MULTILINE)
    lines = [line for block, single in uses for line in (block or single).splitlines()]
    folders = [posixpath.normpath(line.strip(' \t"`')) for line in lines if line.strip()]
    found = [name for name in folders if files.has(posixpath.normpath(f"{name}/go.mod"))]
    if files.has("go.work") and not found:
        files.warn("go.work", "it uses no module of this repository")
    return [name for name in found if not is_auxiliary(f"{name}/")] or found


def _is_module(files: RepositoryFiles, name: str) -> bool:
    names_one = bool(re.search(r"(?m)^[ \t]*module\b", files.text(name)))
    if files.has(name) and not names_one:
        files.warn(name, "it names no module")
    return names_one


def _requirements(files: RepositoryFiles, name: str) -> str:
    lines = [line.strip() for line in files.text(name).splitlines()]
    return "\n".join(line for line in lines if not re.search(r"^(module|//)|// indirect", line))


def _used(known: dict[str, str], required: str) -> list[str]:
    return [name for path, name in known.items() if re.search(rf'/{path}(/v\d+)?"?\s', required)]


def _entry_points(files: RepositoryFiles) -> list[str]:
    likely = [
        path
        for path in files.ending(".go")
        if path.endswith("/main.go") or re.fullmatch(r"(cmd/[^/]+/)?[^/]+", path)
    ]
    likely = [path for path in likely if not path.endswith("_test.go") and not is_auxiliary(path)]
    likely.sort(key=lambda path: (not path.endswith("main.go"), path.count("/")))
    sources = {path: files.text(path, 100_000) for path in likely[:_MOST_PROGRAMS_READ]}
    return [
        p for p, text in sources.items() if "\nfunc main()" in text and "build ignore" not in text
    ]
