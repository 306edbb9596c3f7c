import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from planted import family

import kgtoolkit as kg

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved("hogrn"), tmp_path / "run")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_holds_its_description_and_no_pickle(folder, trained):
    manifest = json.loads((folder / "run.json").read_text())
    assert (manifest["format_version"], manifest["seed"], manifest["settings"]["dim"]) == (1, 0, 32)
    assert manifest["data"]["fingerprint"] == trained("hogrn").data.fingerprint
    assert list(pd.read_csv(folder / "history.csv")) == ["epoch", "seconds", "loss", "valid_mrr"]
    assert {path.suffix for path in contents(folder)} <= {".json", ".csv", ".parquet", ".safetensors", ""}


def test_nothing_is_overwritten_unasked(folder, trained, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    before = contents(tmp_path)
    with pytest.raises(kg.KGError, match="already holds a run"):
        kg.train(family(8), "complex", out=folder)
    for path, message in ((tmp_path, "holds no run"), (tmp_path / "thesis.txt", "is a file")):
        with pytest.raises(kg.KGError, match=message):
            trained("paths").save(path, overwrite=True)
    assert contents(tmp_path) == before


def test_overwriting_replaces_the_run_and_spares_other_files(folder, trained):
    (folder / "notes.txt").write_text("mine")
    trained("paths").save(folder, overwrite=True)
    assert kg.load_run(folder).model_name == "paths"
    assert [path.name for path in (folder / "checkpoints").iterdir()] == ["ranker.safetensors"]
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_run_saved_over_a_folder_that_changed_since_is_whole(folder, trained):
    opened = kg.load_run(folder)
    trained("paths").save(folder, overwrite=True)
    opened.save(folder, overwrite=True)
    assert kg.load_run(folder).predict("child0-0", "father").equals(opened.predict("child0-0", "father"))
    assert not (folder / "checkpoints" / "ranker.safetensors").exists()


def test_a_newer_format_and_a_missing_run_get_messages(folder):
    (folder / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(kg.KGError, match=r"format version 99.*Upgrade"):
        kg.load_run(folder)
    with pytest.raises(kg.KGError, match="no such folder"):
        kg.load_run(folder / "absent")


@pytest.mark.parametrize("released", sorted(RELEASED.glob("*/*/")), ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_folder_of_a_released_format_opens_and_answers_as_it_did(released, tmp_path):
    run, then = kg.load_run(shutil.copytree(released, tmp_path / "run")), pd.read_csv(released / "answers.csv")
    now = run.score(then[["head", "relation", "tail"]])
    pd.testing.assert_frame_equal(now, then[now.columns], check_dtype=False, atol=1e-3)
    kept = set(contents(tmp_path / "run"))
    run.save(tmp_path / "run", overwrite=True)  # as `calibrate` does
    assert kept <= set(contents(tmp_path / "run"))
    assert len(kg.train(run.data, out=tmp_path / "run", resume=True, epochs=3).history) == 3
