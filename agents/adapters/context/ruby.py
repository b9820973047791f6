"""Ruby: Bundler; RSpec, Minitest and test-unit. A Gemfile is a program, and is only searched."""

import re

from agents.adapters.context.files import RepositoryFiles, column_count
from agents.adapters.context.findings import Findings
from agents.adapters.context.shell import each_whatever_fails

GEMFILES = ("Gemfile", "gems.rb")

_GEM = re.compile(r"""^[^#\n]{0,80}?\b(?:gem|add_\w*dependency)[ (]+(?:["']|%q<)([\w.-]+)""", re.M)
_FRAMEWORKS = ("rails", "sinatra", "hanami", "roda", "grape", "jekyll")
_TEST_TASK = re.compile(r"""TestTask\.(new|create)(?![ (]+[:"'](?!test\b))|task[ (]+:?test\b""")
_LOAD_TESTS = (
    """ruby -Ilib -Itest -e 'Dir["test/**/{test_*,*_test}.rb"].each { |f| require "./#{f}" }'"""
)
_MOST_TESTS_READ = 20


def detect_ruby(files: RepositoryFiles) -> Findings | None:
    is_bundled = files.has(*GEMFILES)
    gemspecs = [path for path in files.ending(".gemspec") if "/" not in path]
    gems = {gem for name in (*GEMFILES, *gemspecs) for gem in _GEM.findall(files.text(name))}
    gems |= set(re.findall(r"(?m)^    (rake|rubocop) \(", files.text("Gemfile.lock")))
    run = "bundle exec " if is_bundled else ""
    frameworks, commands = _tests(files, gems, run)
    if not is_bundled and not commands:
        return None

    has_standard = bool({"standard", "standardrb"} & gems)
    has_rubocop = files.has(".rubocop.yml") or ("rubocop" in gems and not has_standard)
    lint_command = None
    if has_rubocop and any(gem.startswith("rubocop") for gem in gems):
        lint_command = f"{run}rubocop"
    if has_standard and (files.has(".standard.yml") or not lint_command):
        lint_command = f"{run}standardrb"
    linters = ["standard"] * has_standard + ["rubocop"] * has_rubocop
    length = re.search(
        r"/LineLength:.*\n(?:(?:[ \t].*)?\n){0,9}? +Max: *(\d+)", files.text(".rubocop.yml")
    )
    programs = [p for p in files.starting("exe/", "bin/") if p not in ("bin/setup", "bin/console")]
    libraries = [f"lib/{name.removesuffix('.gemspec')}.rb" for name in gemspecs]
    return Findings(
        languages=("ruby",),
        frameworks=[name for name in _FRAMEWORKS if name in gems],
        package_managers=["bundler"] if is_bundled else [],
        test_frameworks=frameworks,
        linters=linters,
        formatters=linters,
        entry_points=list(filter(files.has, ["config.ru", *programs[:5], *libraries])),
        setup_command="bundle install" if is_bundled else None,
        test_command=each_whatever_fails(commands),
        lacks_tests=not any(path.endswith(".rb") for path in files.starting("spec/", "test/")),
        lint_command=lint_command if is_bundled else None,
        line_length=column_count(length[1]) if length else None,
    )


def _tests(files: RepositoryFiles, gems: set[str], run: str) -> tuple[list[str], list[str]]:
    frameworks, commands = [], []
    has_specs = any(path.endswith("_spec.rb") for path in files.starting("spec/"))
    uses_rspec = files.has(".rspec") or any(gem.startswith("rspec") for gem in gems)
    tests = [p for p in files.starting("test/") if re.search(r"(/test_[^/]*|_test)\.rb$", p)]
    if (has_specs and not run) or (uses_rspec and (has_specs or not tests)):
        frameworks.append("rspec")
        commands.append(f"{run}rspec")

    has_task = bool(_TEST_TASK.search(files.text("Rakefile"))) and ("rake" in gems or not run)
    is_declared = has_task or bool({"minitest", "test-unit"} & gems) or files.has("bin/rails")
    if tests or (is_declared and not commands):
        sources = "".join(files.text(path, 2000) for path in tests[:_MOST_TESTS_READ])
        is_test_unit = "test-unit" in gems or "Test::Unit" in sources
        frameworks.append("test-unit" if is_test_unit else "minitest")
        if files.has("bin/rails") and files.has("config/application.rb"):
            commands.append(f"{run}rails test")
        else:
            commands.append(run + ("rake test" if has_task else _LOAD_TESTS))
    return frameworks, commands
