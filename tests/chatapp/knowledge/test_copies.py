import os
from dataclasses import replace

from chatapp.knowledge import copies


def test_only_a_working_copy_that_was_left_long_ago_is_deleted(settings, tmp_path):
    settings.CONFIG = replace(settings.CONFIG, data=tmp_path)
    (tmp_path / "users").mkdir()
    with copies.folder() as left, copies.folder() as used:
        (left / "file").write_text("salaries")
        for old in (left, tmp_path / "users"):
            os.utime(old, (0, 0))
        copies.delete_abandoned()
        assert set(tmp_path.iterdir()) == {used, tmp_path / "users"}
