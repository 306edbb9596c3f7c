import json

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from kgtoolkit import KGError
from kgtoolkit.cli.output import emit_record, emit_rows, output_options

ROWS = pd.DataFrame(
    {
        "head": ["1", "2", "3"],
        "head_name": ["[bold]\x1b[2J", "東京", ""],
        "tail": ["4", "5", "6"],
        "tail_name": ["Iron", "Iron", "=1+1"],
        "score": np.array([1.5, -20, np.nan], np.float32),
    }
)


@click.command()
@output_options
def show(output):
    emit_rows(ROWS, output)


def run(*arguments):
    return CliRunner().invoke(show, arguments, catch_exceptions=False).stdout


def test_the_table_shows_names_as_plain_aligned_text():
    assert run().splitlines() == [
        "head           tail         score",
        "[bold]\\x1b[2J  Iron (4)    1.5000",
        "東京           Iron (5)  -20.0000",
        "3              =1+1",
    ]


def test_json_is_one_array_with_ids_and_nulls():
    assert json.loads(run("--json"))[2] == {
        "head": "3",
        "head_name": "",
        "tail": "6",
        "tail_name": "=1+1",
        "score": None,
    }


def test_a_file_takes_its_format_from_its_name(tmp_path):
    assert run("--output", str(tmp_path / "rows.csv")) == ""
    assert (tmp_path / "rows.csv").read_text("utf-8") == run("--format", "csv")


@pytest.mark.parametrize("arguments", ["--json --format csv", "--output rows.doc", "--output no/such/rows.csv"])
def test_slips_are_refused(arguments):
    with pytest.raises(KGError):
        run(*arguments.split())


def test_records(capsys):
    record = {"mrr": np.float64(0.25), "queries": np.int64(1200), "by side": {"head": float("nan")}}
    emit_record(record, as_json=True)
    assert json.loads(capsys.readouterr().out) == {"mrr": 0.25, "queries": 1200, "by side": {"head": None}}
    emit_record(record, as_json=False)
    assert capsys.readouterr().out == "mrr      0.2500\nqueries  1,200\nby side\n  head\n"
