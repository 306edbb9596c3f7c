"""From a path, or standard input, to bytes and text."""

import bz2
import gzip
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa

from kgtoolkit.errors import KGError
from kgtoolkit.io import limits

PACKED_ENDINGS = {".gz", ".bz2", ".xz", ".zst", ".zip"}
_OPENERS: dict[bytes, Callable[[BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}


def ending(name: str) -> str:
    """`tsv` for `edges.TSV.gz`."""
    path = Path(name.lower())
    return (path.with_suffix("") if path.suffix in PACKED_ENDINGS else path).suffix.removeprefix(".")


def stem(name: str) -> str:
    path = Path(name)
    return (path.with_suffix("") if path.suffix.lower() in PACKED_ENDINGS else path).stem


def read_bytes(source: str) -> tuple[bytes, str]:
    """The unpacked content, and the name whose ending tells its format."""
    try:
        with BytesIO(sys.stdin.buffer.read()) if source == "-" else Path(source).expanduser().open("rb") as file:
            if file.seekable():
                limits.check(file.seek(0, 2), limits.UNPACKED_BYTES, "bytes")
                file.seek(0)
            content = file.read()
        packed = BytesIO(content)
        if source.lower().endswith(".zip"):
            archive = zipfile.ZipFile(packed)
            member = _only_member(archive)
            return _unpack(archive.open(member), packed), member
        for magic, opener in _OPENERS.items():
            if content.startswith(magic) or (opener is bz2.open and source.lower().endswith(".bz2")):
                return _unpack(opener(packed), packed), source
        return content, source
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise KGError(f"{getattr(error, 'strerror', None) or f'it does not unpack ({error})'}.") from error


def _only_member(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")]
    if len(names) != 1:
        raise KGError(f"it holds {len(names)} files, not one. Unpack it, and give the file or the folder.")
    return names[0]


def _unpack(stream: Any, packed: BytesIO) -> bytes:
    unpacked = BytesIO()
    while block := stream.read(2**24):
        unpacked.write(block)
        limits.check_unpacked(unpacked.tell(), packed.tell())  # So far, so as to stop early.
    return unpacked.getvalue()


def decode(content: bytes, encoding: str | None) -> str:
    advice = "Name its encoding with --encoding (such as cp1252 or utf-16), or its format with --input-format."
    try:
        text = content.decode(encoding or "utf-8")
    except LookupError as error:
        raise KGError(f"--encoding {encoding} is not a known encoding. Try cp1252, latin-1 or utf-16.") from error
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise KGError(f"line {line} is not {encoding or 'UTF-8'} text. {advice}") from error
    if "\0" in text:
        raise KGError(f"it has zero bytes, so it is not {encoding or 'UTF-8'} text. {advice}")
    return text.removeprefix("\ufeff")
