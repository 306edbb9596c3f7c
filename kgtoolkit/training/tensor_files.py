"""Tensors with the notes that describe them, in one safetensors file so that the two never disagree."""

import json
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open

from kgtoolkit.files import atomic_write

_NOTES, _CHECKSUMS = "notes.json", "crc32"
_TYPE_CODES = {
    torch.float64: "F64",
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.complex64: "C64",
    torch.int64: "I64",
    torch.int32: "I32",
    torch.int16: "I16",
    torch.int8: "I8",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}


def _bytes_of(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().contiguous().as_strided([tensor.numel()], [1]).view(torch.uint8).numpy()


def _checksum(tensor: torch.Tensor) -> int:
    return zlib.crc32(_bytes_of(tensor).data, zlib.crc32(f"{_TYPE_CODES[tensor.dtype]}{list(tensor.shape)}".encode()))


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor], notes: dict[str, Any]) -> None:
    """Straight from each tensor's memory.

    The library's writer fetches all tensors from a GPU at once, and a kill leaves its own scratch file behind.
    """
    encoded = torch.frombuffer(bytearray(json.dumps(notes).encode()), dtype=torch.uint8)
    widest_first = sorted({**tensors, _NOTES: encoded}.items(), key=lambda item: -item[1].itemsize)  # keeps alignment
    checksums = {name: _checksum(tensor) for name, tensor in widest_first}
    header: dict[str, Any] = {"__metadata__": {_CHECKSUMS: json.dumps(checksums)}}
    end = 0
    for name, tensor in widest_first:
        offsets = [end, end := end + tensor.nbytes]
        header[name] = {"dtype": _TYPE_CODES[tensor.dtype], "shape": list(tensor.shape), "data_offsets": offsets}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, tensor in widest_first:
            file.write(_bytes_of(tensor).data)


class StoredTensors(Mapping[str, torch.Tensor]):
    """Reads and checks a tensor each time it is asked for, and holds none. The earliest files have no checksums."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, safe_open(path, "pt", backend="pread")
        self._names = [name for name in self._file.offset_keys() if name != _NOTES]
        self._checksums = json.loads((self._file.metadata() or {}).get(_CHECKSUMS, "null"))
        if self._checksums is not None and set(self._checksums) != {*self._names, _NOTES}:
            raise ValueError(f"{path.name} does not match its checksums")

    @property
    def notes(self) -> dict[str, Any]:
        return json.loads(self._read(_NOTES).numpy().tobytes())

    def __getitem__(self, name: str) -> torch.Tensor:
        if name not in self._names:
            raise KeyError(name)
        return self._read(name)

    def _read(self, name: str) -> torch.Tensor:
        tensor = self._file.get_tensor(name)
        if self._checksums is not None and _checksum(tensor) != self._checksums[name]:
            raise ValueError(f"{self._path.name} does not match its checksums")
        return tensor

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
