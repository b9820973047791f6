import pytest

from agents.adapters.context.installs import affects_installation, updating_lock_files

PROJECT = '[project]\nname = "a"\ndependencies = ["b"]\n'


@pytest.mark.parametrize(
    ("path", "old", "new", "affects"),
    [
        ("pyproject.toml", PROJECT, f"{PROJECT}[tool.ruff]\nline-length = 90\n", False),
        ("pyproject.toml", PROJECT, f'\ufeff{PROJECT}description = "c"\r\n# d\r\n', False),
        ("pyproject.toml", PROJECT, PROJECT.replace('"b"', '"b", "c"'), True),
        ("pyproject.toml", PROJECT, f'{PROJECT}[tool.uv]\nindex-url = "x"\n', True),
        ("pyproject.toml", PROJECT, "[project", True),
        ("web/package.json", "{}", '{"scripts": {"test": "jest"}}', False),
        ("web/package.json", "{}", '{"scripts": {"postinstall": "x"}}', True),
        ("package.json", "{}", "[]", True),
        ("requirements.txt", "a\n", "a\nb\n", True),
    ],
)
def test_only_a_change_that_could_alter_the_installation_counts(path, old, new, affects):
    assert affects_installation(path, old.encode(), new.encode()) == affects


@pytest.mark.parametrize(
    ("command", "unlocked"),
    [
        ("npm ci", "npm install"),
        ("npm install --no-save", "npm install"),
        ("uv tool run poetry install", "uv tool run poetry install"),
        ("uv sync --locked --all-extras", "uv sync --all-extras"),
        ("pnpm install --frozen-lockfile", "pnpm install --no-frozen-lockfile"),
        ("yarn install --immutable", "export YARN_ENABLE_IMMUTABLE_INSTALLS=false; yarn install"),
        ("poetry install", "poetry lock && poetry install"),
        ("pip install -e .", "pip install -e ."),
    ],
)
def test_a_changed_manifest_is_installed_so_that_its_lock_file_follows(command, unlocked):
    assert updating_lock_files(command) == unlocked
