import os

import pytest

from agents.actions import backup
from checkpoints.store import Store, StoreError, objects
from checkpoints.store.packs import Packs
from tests.releases.archives import extract
from tests.support import trees


def test_a_backup_holds_a_pack_that_is_mended_while_it_is_written(
    transactional_db, settings, tmp_path, monkeypatch
):
    settings.DAEDALUS_HOME, workspace = tmp_path / "home", tmp_path / "workspace"
    store = Store(tmp_path / "home/stores/one/checkpoints", workspace)
    monkeypatch.setattr(objects, "LEAST_PACKED", 20)
    trees.write(workspace, {str(number): f"content {number}\n" for number in range(30)})
    damaged = store.snapshot()
    (workspace / "7").unlink()
    sound = store.snapshot()
    [pack] = Packs(store.directory).all()
    blob = bytes.fromhex(trees.git(store.directory, "rev-parse", f"{damaged.tree}:7"))
    with open(f"{pack.name}.pack", "r+b") as file:
        os.pwrite(file.fileno(), b"rot", pack.span(pack.position(blob))[0] + 5)
    add = backup._add

    def mend_and_add(archive, path, name):
        if str(path) == f"{pack.name}.idx":
            with pytest.raises(StoreError, match="stored copy of '7'"):
                store.restore(damaged.id)
        add(archive, path, name)

    monkeypatch.setattr(backup, "_add", mend_and_add)
    backup.write_backup(tmp_path / "backup.tar.gz")

    assert not os.path.exists(f"{pack.name}.pack")
    home = extract(tmp_path / "backup.tar.gz", tmp_path / "new home")
    Store(home / "stores/one/checkpoints", tmp_path / "copy").restore(sound.id)
    assert trees.read(tmp_path / "copy") == trees.read(workspace)
