"""How `save` treats the file that it writes to."""

import io
import os
import stat
import sys
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rforest

MODEL = rforest.DecisionTreeRegressor().fit([[0], [1]], [3, 4])
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="POSIX owners, modes and folders")


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o666, 0o2750])
def test_owner_and_mode_are_kept(tmp_path, mode):
    (path := tmp_path / "model").touch()
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    path.chmod(mode)
    before = path.stat()
    MODEL.save(path)
    after = path.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, before.st_mode)


@posix_only
def test_a_file_is_saved_where_its_owner_cannot_be_kept(tmp_path, monkeypatch):
    def refuse(*args):
        raise PermissionError(1, "Operation not permitted")

    (path := tmp_path / "model").touch(0o640)
    monkeypatch.setattr(os, "fchown", refuse)
    MODEL.save(path)
    assert rforest.load(path).predict([[1]]) == 4 and stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_read_only_file_is_refused(tmp_path):
    (path := tmp_path / "model").write_bytes(b"old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"read-only.*model"):
        MODEL.save(path)
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


@posix_only
def test_the_file_is_synced_and_after_the_rename_its_folder(tmp_path, monkeypatch):
    path, synced = tmp_path / "model", []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, path.exists())))
    MODEL.save(path)
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


class Trickle(io.RawIOBase):
    def __init__(self, room, when_full=None):
        self.data, self.room, self.when_full = b"", room, when_full

    def write(self, data):
        taken = bytes(data[: min(7, self.room - len(self.data))])
        self.data += taken
        return len(taken) or self.when_full


def test_short_writes_are_finished_or_reported():
    MODEL.save(file := Trickle(10**6))
    assert rforest.load(io.BytesIO(file.data)).predict([[1]]) == 4
    for when_full in None, 0:
        with pytest.raises(OSError, match="incomplete"):
            MODEL.save(Trickle(100, when_full))


def test_ctrl_c_need_not_wait_for_a_large_model_to_be_compressed(tmp_path, monkeypatch):
    rng, path, sizes = np.random.default_rng(0), tmp_path / "model", []
    X = rng.random((50_000, 1))
    model = rforest.RandomForestQuantileRegressor(20, max_depth=2).fit(X, rng.random(50_000))
    model.save(path)
    assert_array_equal(rforest.load(path).predict(X[:9], 0.3), model.predict(X[:9], 0.3))
    whole, compressobj = path.read_bytes(), zlib.compressobj

    class Interrupted:
        def __init__(self, level):
            self.real = compressobj(level)
            self.flush = self.real.flush

        def compress(self, data):
            sizes.append(len(data))
            if len(sizes) == 4:
                raise KeyboardInterrupt
            return self.real.compress(data)

    monkeypatch.setattr(zlib, "compressobj", Interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.save(path)
    assert max(sizes) <= 2**20  # Python handles signals between calls
    assert path.read_bytes() == whole and list(tmp_path.iterdir()) == [path]
