"""The frame around a model's three sections: description, arrays and trees."""

from __future__ import annotations

import struct
import zlib
from typing import NamedTuple

MAGIC = b"\x89RFOREST"
VERSION = 2
_HEAD = struct.Struct("<8sI3Q")  # magic, version, the length of each section
_CHECKSUM = struct.Struct("<I")


class Sections(NamedTuple):
    description: bytes
    arrays: bytes
    trees: bytes


def pack(sections: Sections) -> bytes:
    stored = [zlib.compress(sections.description, 1), zlib.compress(sections.arrays, 1), sections.trees]
    head = _HEAD.pack(MAGIC, VERSION, *map(len, stored))
    checksum = zlib.crc32(head)
    for section in stored:
        checksum = zlib.crc32(section, checksum)
    return b"".join([head, *stored, _CHECKSUM.pack(checksum)])


def _section_lengths(head: bytes) -> list[int]:
    if not MAGIC.startswith(head[: len(MAGIC)]):
        hint = " It looks like a pickle: open it with pickle or joblib." if head[0] == 0x80 else ""
        raise ValueError(f"it is not an rforest model.{hint}")
    if len(head) < _HEAD.size:
        raise ValueError(f"it is truncated to {len(head)} bytes.")
    _, version, *lengths = _HEAD.unpack_from(head)
    if not 1 <= version <= VERSION:
        raise ValueError(
            f"it is in format {version}, and this version of rforest reads formats up to {VERSION}. "
            "Either it is damaged, or a newer rforest saved it and you need to upgrade."
        )
    return lengths


def unpack(data: bytes) -> Sections:
    description, arrays, trees = _section_lengths(data[: _HEAD.size])
    end = _HEAD.size + description + arrays + trees
    if len(data) != (size := end + _CHECKSUM.size):
        state = "truncated or damaged" if len(data) < size else "damaged"
        raise ValueError(f"it is {state}: it has {len(data):,} bytes, and should have {size:,}.")
    body = memoryview(data)[:end]
    if zlib.crc32(body) != _CHECKSUM.unpack_from(data, end)[0]:
        raise ValueError("it is damaged: the checksum does not match.")
    body = body[_HEAD.size :]
    return Sections(
        zlib.decompress(body[:description]),
        zlib.decompress(body[description : description + arrays]),
        bytes(body[description + arrays :]),
    )
