import json
import subprocess
import sys

from click.testing import CliRunner

from kgtoolkit.cli import main


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def test_inspect_prints_text_or_json():
    found = json.loads(run("inspect", "demo", "--json").stdout)
    text = run("inspect", "demo").stdout
    assert f"{found['triples']:,} triples, {found['entities']:,} entities, {found['relations']} relations" in text
    assert "borders is symmetric" in text


def test_reading_options_reach_standard_input():
    content = "a;b;é\nb;c;é\nc;a;é\n".encode("cp1252")
    for options, message in [([], "--encoding"), (["--encoding", "cp1252"], "--columns 1,3,2")]:
        result = run("inspect", "-", *options, input=content)
        assert result.exit_code == 1 and message in result.stderr and not result.stdout
    options = ["--encoding", "cp1252", "--columns", "1,3,2", "--no-header", "--input-format", "csv", "--json"]
    assert json.loads(run("inspect", "-", *options, input=content).stdout)["per_relation"][0]["relation"] == "é"


def test_split_shows_counts_for_each_relation(tmp_path):
    result = run("split", "demo", "--out", tmp_path, "--relation", "currency")
    rows = {name: counts for name, *counts in map(str.split, result.stdout.splitlines())}
    assert int(rows["currency"][2]) == len((tmp_path / "test.tsv").read_text().splitlines()) - 1 > 0
    assert rows["borders"][1:] == ["0", "0"]
    assert "not an empty folder" in run("split", "demo", "--out", tmp_path).stderr


def test_an_inductive_split_reports_both_graphs(tmp_path):
    found = json.loads(run("split", "demo", "--out", tmp_path, "--inductive", "--json").stdout)
    assert found["inference_test"] == sum(row["inference_test"] for row in found["per_relation"]) > 0


def test_the_commands_import_nothing_heavy():
    code = "import sys, kgtoolkit.cli.data; assert not {'numpy', 'pandas', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
