"""Turns `pip install .` into an editable install, so that tests import the code under test.

Runs in the tree after set-up, inside the sandbox, on whichever Python the repository uses.
"""

import filecmp
import json
import shutil
import sysconfig
from pathlib import Path
from urllib.parse import unquote, urlparse

SOURCE_DIRECTORIES = ("src", ".", "lib", "python")


def main() -> None:
    site = Path(sysconfig.get_paths()["purelib"])
    for origin_file in site.glob("*.dist-info/direct_url.json"):
        origin = json.loads(origin_file.read_text())
        if "dir_info" not in origin or origin["dir_info"].get("editable"):
            continue
        project = Path(unquote(urlparse(origin["url"]).path)).resolve()
        if Path.cwd() in (project, *project.parents):
            replace_copy(site, origin_file.parent, project)


def replace_copy(site: Path, metadata: Path, project: Path) -> None:
    records = (metadata / "RECORD").read_text().splitlines()
    installed = [record.rsplit(",", 2)[0] for record in records]
    modules = [name for name in installed if name.endswith(".py") and not name.startswith("..")]
    for directory in SOURCE_DIRECTORIES:
        source = project / directory
        packages = {
            name.split("/")[0]
            for name in modules
            if (source / name).is_file() and filecmp.cmp(source / name, site / name, shallow=False)
        }
        if not packages:
            continue
        for name in installed:
            if name.split("/")[0] in packages and (site / name).is_file():
                move_out(site / name, source / name)
        for package in packages:
            remove_if_empty(site / package)
        (site / (metadata.stem + "-source.pth")).write_text(f"{source}\n")
        return


def move_out(installed: Path, source: Path) -> None:
    """Remove an installed file. One that the build made, such as an extension, goes to the tree."""
    if not source.exists() and installed.suffix != ".pyc":
        source.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(installed, source)
    installed.unlink()


def remove_if_empty(package: Path) -> None:
    """Remove a package's folder, unless it is a namespace that another distribution still uses."""
    if package.is_dir() and all(p.is_dir() or p.suffix == ".pyc" for p in package.rglob("*")):
        shutil.rmtree(package)


if __name__ == "__main__":
    main()
