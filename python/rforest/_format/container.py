"""The frame around a model's three sections: description, arrays and trees.

All work on them goes piece by piece, since Python answers Ctrl-C only between calls.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple, TypeAlias

MAGIC = b"\x89RFOREST"
VERSION = 2
_HEAD = struct.Struct("<8sI3Q")  # magic, version, the length of each section
_CHECKSUM = struct.Struct("<I")
PIECE = 1 << 20

Buffer: TypeAlias = bytes | bytearray


class Sections(NamedTuple):
    description: Buffer
    arrays: Buffer
    trees: bytes
    version: int = VERSION


def pack(sections: Sections) -> bytes:
    return b"".join(pack_in_pieces(sections))


def pack_in_pieces(sections: Sections) -> Iterator[bytes]:
    description, arrays = _compress(sections.description), _compress(sections.arrays)
    lengths = sum(map(len, description)), sum(map(len, arrays)), len(sections.trees)
    head = _HEAD.pack(MAGIC, sections.version, *lengths)
    checksum = 0
    for piece in chain([head], description, arrays, map(bytes, _pieces(sections.trees))):
        checksum = zlib.crc32(piece, checksum)
        yield piece
    yield _CHECKSUM.pack(checksum)


def _pieces(data: Buffer | memoryview) -> Iterable[memoryview]:
    return (memoryview(data)[start : start + PIECE] for start in range(0, len(data), PIECE))


def _compress(data: Buffer) -> list[bytes]:
    compressor = zlib.compressobj(1)
    return [*(compressor.compress(piece) for piece in _pieces(data)), compressor.flush()]


def _decompress(data: memoryview) -> bytearray:
    decompressor, whole = zlib.decompressobj(), bytearray()
    for piece in _pieces(data):
        whole += decompressor.decompress(piece)
    if not decompressor.eof:
        raise ValueError("it is damaged: a compressed section ends early.")
    return whole


def _version_and_lengths(head: bytes) -> list[int]:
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
    return [version, *lengths]


def unpack(data: bytes) -> Sections:
    version, description, arrays, trees = _version_and_lengths(data[: _HEAD.size])
    end = _HEAD.size + description + arrays + trees
    if len(data) != (size := end + _CHECKSUM.size):
        state = "truncated or damaged" if len(data) < size else "damaged"
        raise ValueError(f"it is {state}: it has {len(data):,} bytes, and should have {size:,}.")
    body = memoryview(data)[:end]
    if zlib.crc32(body) != _CHECKSUM.unpack_from(data, end)[0]:
        raise ValueError("it is damaged: the checksum does not match.")
    body = body[_HEAD.size :]
    return Sections(
        _decompress(body[:description]),
        _decompress(body[description : description + arrays]),
        bytes(body[description + arrays :]),
        version,
    )
