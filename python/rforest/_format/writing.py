"""Puts bytes into an open file or at a path: all of them, or at a path none."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import stat
from collections.abc import Iterable
from typing import IO

# Ctrl-C cannot stop a sync, so none is left more than this to do.
_MOST_UNSYNCED = 1 << 25


def write_all(stream: IO[bytes], pieces: Iterable[bytes]) -> None:
    """An unbuffered stream may take only a part of a piece at a time."""
    for piece in pieces:
        while piece:
            written: int | None = stream.write(piece)
            if written is None and not isinstance(stream, io.RawIOBase):
                break  # a writer that keeps no count
            if not written:
                raise BlockingIOError(
                    errno.EAGAIN, "The file takes no more bytes, so the model is incomplete"
                )
            piece = piece[written:]


def replace_file(path: str, pieces: Iterable[bytes]) -> None:
    """Readers see the old file or the new one, whenever the writer fails."""
    target = os.path.realpath(path)
    folder, old = os.path.dirname(target), _check_target(target, path)
    draft = os.path.join(folder, f".rforest-{os.urandom(8).hex()}.tmp")
    mode = 0o666 if old is None else 0o600  # private until it has the old file's owner
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            synced = 0
            for piece in pieces:
                stream.write(piece)
                if stream.tell() - synced > _MOST_UNSYNCED:
                    os.fsync(stream.fileno())
                    synced = stream.tell()
            stream.flush()
            if old is not None:
                _inherit(stream.fileno(), old)
            os.fsync(stream.fileno())
        os.replace(draft, target)
        _sync_folder(folder)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, path) from None  # not the name of the draft
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def _check_target(target: str, path: str) -> os.stat_result | None:
    if not os.path.exists(target):
        return None
    old = os.stat(target)
    if not stat.S_ISREG(old.st_mode):
        raise ValueError(f"Cannot save to {path!r}: it is not a regular file.")
    # A rename asks only for the folder's permission, and root has access to anything.
    if not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only; make it writable, or remove it", path)
    return old


def _inherit(descriptor: int, old: os.stat_result) -> None:
    """Only root may give a file away, others may keep its group, and some file systems have neither."""
    if not hasattr(os, "fchown"):
        return
    for owner in (-1, old.st_gid), (old.st_uid, -1):
        with contextlib.suppress(OSError):
            os.fchown(descriptor, *owner)
    with contextlib.suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


def _sync_folder(folder: str) -> None:
    """Makes the rename outlast a power cut. Windows and some file systems cannot, but the file is saved."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
