import os
import tempfile

from agents.adapters.sandbox.scratch import remove_abandoned_scratch, scratch_directory


def test_abandoned_scratch_is_removed_and_scratch_in_use_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_directory() as in_use:
        abandoned = in_use.with_name(in_use.name + "-abandoned")
        (abandoned / "home").mkdir(parents=True)
        for directory in (in_use, abandoned):
            os.utime(directory, (0, 0))
        remove_abandoned_scratch()
        assert (in_use.exists(), abandoned.exists()) == (True, False)
