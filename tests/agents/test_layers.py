import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_package_within_a_split_package_has_a_layer():
    """import-linter's `exhaustive` looks only at the direct children of `agents`."""
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    [core] = (each for each in contracts["contracts"] if each["name"] == "Layers of the core")
    packages = {
        f"{split}.{file.parent.name}"
        for split in core["exhaustive_ignores"]
        for file in ROOT.glob(f"agents/{split}/*/__init__.py")
    }

    assert "flow.steps" in packages
    assert packages <= set(" ".join(core["layers"]).split())
