import time

import pytest

from checkpoints.store import Store, reading, scan


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


@pytest.fixture(params=[False, True], ids=["walk", "stat checks first"])
def may_fork(request):
    return request.param


@pytest.fixture
def store(tmp_path, workspace):
    return Store(tmp_path / "store", workspace)


@pytest.fixture(autouse=True)
def trusted_stamps(monkeypatch):
    """Wait out the clock's tick instead of rereading new files, so that the index is relied on."""
    start = scan.Scan.__init__

    def after_a_tick(self, *arguments, **options):
        time.sleep(reading.TICK / reading.SECOND)
        start(self, *arguments, **options)

    monkeypatch.setattr(scan.Scan, "__init__", after_a_tick)
