GO_MOD = """module example.test/shop
require (
    example.test/gin-gonic/gin v1.9.0
    example.test/spf13/cobra v1.0.0 // indirect
    example.test/stretchr/testify v1.8.0
)
"""
CRATE = '[package]\nname = "shop"\n[dependencies]\naxum = "0.7"\n'


def test_a_go_module_is_described(inspect):
    context = inspect(
        {
            "go.mod": GO_MOD,
            "shop_test.go": "",
            "cmd/shop/main.go": "package main\nfunc main() {}",
            "examples/a/main.go": "package main\nfunc main() {}",
            ".golangci.yml": "lll:\n  line-length: 140",
        }
    )
    assert (context.frameworks, context.test_frameworks) == (["gin"], ["go-test", "testify"])
    assert (context.entry_points, context.line_length) == (["cmd/shop/main.go"], 140)
    assert context.setup_command.startswith("go mod download && ")
    assert (context.test_command, context.lint_command) == ("go test ./...", "go vet ./...")
    assert context.build_command == "go build -o /dev/null ./..."


def test_vendored_go_is_neither_downloaded_nor_counted(inspect):
    vendored = {f"vendor/x/{n}.c": "" for n in range(3)} | {"vendor/modules.txt": ""}
    context = inspect({"go.mod": GO_MOD, "a.go": "", **vendored})
    assert "download" not in context.setup_command
    assert (context.languages, context.test_command) == (["go"], "go test ./...")


def test_a_go_workspace_names_its_modules_and_none_outside(inspect):
    work = 'go 1.22\nuse ./api // first\nuse (\n\t"./my lib"\n\t../outside\n\t// ./old\n)\n'
    modules = {f"{name}/go.mod": GO_MOD for name in ("api", "my lib", "old")}
    context = inspect({"go.work": work, "api/a_test.go": "", "old/a_test.go": "", **modules})
    assert context.test_command == "go test ./api/... './my lib/...'"


def test_a_crate_is_described(inspect):
    context = inspect({"Cargo.toml": CRATE, "src/main.rs": "", "rustfmt.toml": "max_width = 80"})
    assert (context.frameworks, context.entry_points) == (["axum"], ["src/main.rs"])
    assert (context.setup_command, context.line_length) == ("cargo fetch", 80)
    assert (context.test_command, context.lint_command) == ("cargo test --no-fail-fast", None)


def test_clippy_is_as_strict_as_in_the_projects_ci(inspect):
    assert inspect({"Cargo.toml": CRATE, "clippy.toml": ""}).lint_command == "cargo clippy"
    context = inspect({".gitlab-ci.yml": "script: cargo clippy -- -D warnings"})
    assert context.lint_command == "cargo clippy -- -D warnings"


def test_a_cargo_workspace_is_one_project(inspect):
    top = '[workspace]\nmembers = ["crates/*"]\n'
    context = inspect({"Cargo.toml": top, "crates/a/Cargo.toml": CRATE, "crates/a/src/lib.rs": ""})
    assert context.test_command == "cargo test --workspace --no-fail-fast"
    assert (context.frameworks, context.entry_points) == (["axum"], ["crates/a/src/lib.rs"])
    context = inspect({"Cargo.toml": top + 'default-members = ["crates/a"]'})
    assert context.test_command == "cargo test --no-fail-fast"


def test_all_features_are_tested_as_in_ci_unless_one_needs_a_nightly_compiler(inspect):
    files = {"Cargo.toml": CRATE, ".travis.yml": "script: cargo test --all-features"}
    assert "--all-features" in inspect(files).test_command
    context = inspect({"Cargo.toml": CRATE + "[features]\nnightly = []"})
    assert "--all-features" not in context.test_command
