import csv
import json

import numpy as np
import pandas as pd
import pyoxigraph
import pytest

from kgtoolkit import KGError
from kgtoolkit.io import read_triples, write_table

NAMES = [
    "=1+1",
    "'=1+1",
    "+44",
    "-1",
    "-2+3",
    "@me",
    "'tis",
    "<script>",
    "[bold]",
    'a "b", c',
    "a\tb",
    "a\nb",
    "007",
    "NA",
]
NAMES += ["100%20", "東京", "http://example.org/a%20b", "_:blank", "kgtoolkit:/x", "#tag"]


@pytest.fixture
def awkward():
    return pd.DataFrame({"head": NAMES, "relation": "is next to", "tail": NAMES[1:] + NAMES[:1], "score": -1.5})


@pytest.mark.parametrize("ending", ["csv", "tsv", "tsv.gz", "json", "jsonl", "parquet", "nt"])
def test_names_come_back(tmp_path, awkward, ending):
    write_table(awkward, tmp_path / f"out.{ending}")
    assert read_triples(tmp_path / f"out.{ending}").to_numpy().tolist() == awkward.iloc[:, :3].to_numpy().tolist()
    write_table(awkward[:0], tmp_path / f"none.{ending}")


def test_a_spreadsheet_sees_no_formula(tmp_path, awkward):
    write_table(awkward, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["head"] for row in rows[:7]] == ["'=1+1", "''=1+1", "'+44", "-1", "'-2+3", "'@me", "'tis"]
    assert {row["score"] for row in rows} == {"-1.5"}


def test_n_triples_are_valid(tmp_path, awkward):
    write_table(awkward, tmp_path / "out.nt")
    assert len(list(pyoxigraph.parse(path=tmp_path / "out.nt"))) == len(NAMES)


@pytest.mark.parametrize("vector", [list, np.array])
def test_missing_values_and_vectors(tmp_path, vector):
    frame = pd.DataFrame(
        {"name": ["a", None], "score": [np.nan, 2], "vector": [vector([0.5, 1.0]), None], "none": None}
    )
    for ending in ("json", "csv", "parquet"):
        write_table(frame, tmp_path / f"out.{ending}")
    rows = [list(row.values()) for row in json.loads((tmp_path / "out.json").read_text())]
    assert rows == [["a", None, [0.5, 1], None], [None, 2, None, None]]
    assert json.loads(pd.read_csv(tmp_path / "out.csv")["vector"][0]) == [0.5, 1]
    assert pd.read_parquet(tmp_path / "out.parquet")["vector"][0].tolist() == [0.5, 1]


def test_a_column_joined_from_an_empty_part(tmp_path):
    column = pd.Series(["a"], dtype="string[pyarrow]")
    write_table(pd.DataFrame({"name": pd.concat([pd.Series([], dtype=column.dtype), column])}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "name\na\n"


def test_a_failed_write_keeps_the_old_file(write, tmp_path):
    path = write("old", "out.nt")
    for target in (path, tmp_path / "out.doc", tmp_path / "missing/out.csv"):
        with pytest.raises(KGError):
            write_table(pd.DataFrame({"name": ["a"]}), target)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
