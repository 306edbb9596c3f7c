import json
import tracemalloc

import safetensors.torch
import torch

from kgtoolkit.training.tensor_files import StoredTensors, write_tensors


def test_the_library_and_the_reader_find_what_was_written(tmp_path):
    kinds = torch.bool, torch.uint8, torch.int16, torch.bfloat16, torch.float32, torch.int64, torch.float64
    tensors = {str(kind): torch.arange(15).view(5, 3).to(kind).T for kind in kinds}
    tensors |= {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 3), "one of a column": torch.eye(3)[:1, 1]}
    write_tensors(path := tmp_path / "tensors", tensors, {"name": "é"})
    stored, by_library = StoredTensors(path), safetensors.torch.load_file(path)
    assert stored.notes == json.loads(by_library.pop("notes.json").numpy().tobytes()) == {"name": "é"}
    for found in (dict(stored), by_library):
        torch.testing.assert_close(found, tensors, rtol=0, atol=0)


def test_writing_makes_no_copy_and_reading_holds_one(tmp_path):
    table = torch.ones(2**21)
    tracemalloc.start()
    try:
        write_tensors(tmp_path / "tensors", {"table": table}, {})
        assert tracemalloc.get_traced_memory()[1] < 0.2 * table.nbytes
        StoredTensors(tmp_path / "tensors")["table"]
        assert tracemalloc.get_traced_memory()[1] < 1.2 * table.nbytes
    finally:
        tracemalloc.stop()
