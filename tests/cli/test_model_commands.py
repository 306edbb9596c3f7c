import json
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from click.testing import CliRunner
from planted import family_facts, family_splits

import kgtoolkit as kg
from kgtoolkit.cli import main
from kgtoolkit.models import model_type
from kgtoolkit.recipes import recipe, recipe_names


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def as_json(*arguments):
    result = invoke(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_from_a_csv_and_a_node_table_to_a_named_explained_answer(tmp_path):
    facts = family_facts(20)
    facts[(facts["head"] != "child3-0") | (facts["relation"] != "father")].to_csv(tmp_path / "edges.csv", sep=";")
    ids = pd.concat([facts["head"], facts["tail"]]).drop_duplicates()
    pd.DataFrame({"id": ids, "name": "=" + ids, "kind": ids.str.extract("([a-z]+)")[0]}).to_csv(
        tmp_path / "nodes.csv", index=False
    )
    run = tmp_path / "run"
    trained = as_json(
        "train",
        tmp_path / "edges.csv",
        "--nodes",
        tmp_path / "nodes.csv",
        "--relation",
        "father",
        "--out",
        run,
        "--set",
        "max_length=2",
    )
    (tmp_path / "edges.csv").unlink()
    assert (trained["model"], trained["split"]) == ("auto", "valid")
    assert as_json("evaluate", run, "--side", "tail", "--type", "father")["hits@1"] == 1
    assert as_json("predict", run, "--head", "=child3-0", "--relation", "father")[0]["tail_name"] == "=father3"
    paths = as_json("explain", run, "child3-0", "father", "father3", "--html", tmp_path / "why.html")["paths"]
    assert paths[0]["edges"] == [["child3-0", "mother", "mother3"], ["mother3", "husband", "father3"]]
    assert "<svg" in (tmp_path / "why.html").read_text(encoding="utf-8")
    assert (
        invoke("discover", run, "--relation", "father", "--top", 1, "--output", tmp_path / "found.csv").exit_code == 0
    )
    assert pd.read_csv(tmp_path / "found.csv").loc[0, ["head", "tail_name"]].tolist() == ["child3-0", "'=father3"]
    assert as_json("rules", run, "--relation", "father")[0]["body"] == "X -mother-> A -husband-> Y"


def test_files_of_queries_triples_graphs_and_negatives(saved, trained, tmp_path):
    run, path = saved("paths"), tmp_path / "rows.tsv"
    path.write_text("child0-0\tfather\t?\n?\thusband\tfather3\n")
    assert [row["query"] for row in as_json("predict", run, "--queries", path, "--top", 2)] == [0, 0, 1, 1]
    path.write_text("child0-0\tfather\tfather0\nbaby\tmother\tmother3\n")
    assert [(row["status"], row["score"] is None) for row in as_json("score", run, path)] == [
        ("valid", False),
        ("unknown head", True),
    ]
    assert as_json("predict", run, "--head", "baby", "--relation", "father", "--add", path)[0]["tail"] == "father3"
    family_splits(6, 1, "x")["train"].to_parquet(tmp_path / "other.parquet")
    assert as_json("discover", run, "--graph", tmp_path / "other.parquet", "--relation", "father")[0][
        "tail"
    ].startswith("xfather")
    path.write_text("".join(f"child{number}-0\tfather\tmother{number}\n" for number in range(9)))
    trained("paths").save(tmp_path / "run")
    assert "negatives" in as_json("calibrate", tmp_path / "run", "--negatives", path)["probability"]
    assert as_json("evaluate", tmp_path / "run", "--negatives", path)["thresholds"] == "the run's calibration"


def test_the_command_and_the_library_give_the_same_figures(saved, trained):
    assert as_json("evaluate", saved("mines"), "--protocol", "sampled") == trained("mines").evaluate(protocol="sampled")
    assert [row["id"] for row in as_json("export", saved("hogrn"), "--relations")] == trained("hogrn").vectors(
        "relations"
    )["id"].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.csv --out NEW", "absent.csv"),
        ("train demo --out NEW --set dim", "key=value"),
        ("train demo --out NEW --set seed=1", "not a setting"),
        ("train demo --out NEW --set dimm=8", "'dim'"),
        ("train demo --out RUN", "--resume"),
        ("recipe hogrn-distmult-wd-singr --out NEW", "'hogrn-distmult-wd-singer'"),
        ("evaluate NEW", "no such folder"),
        ("explain RUN child0-0 father fathr0", "'father0'"),
        ("explain RUN child0-0 father father0 --html NEW/why.html", "Cannot write"),
        ("export RUN", "no vectors"),
    ],
)
def test_a_mistake_gives_one_message(saved, tmp_path, arguments, message):
    result = invoke(*arguments.replace("RUN", saved("paths")).replace("NEW", str(tmp_path / "new")).split())
    assert (result.exit_code > 0, result.stdout) == (True, "")
    assert message in result.stderr
    assert not (tmp_path / "new").exists()


def test_the_demo_explains_a_hidden_fact(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = as_json("demo", "--model", "paths", "--time-limit", "1h")
    assert "confirmed" in (tmp_path / shown["report"]).read_text(encoding="utf-8")
    assert shown["test"]["mrr"] > 0.5
    assert shown["explanation"]["status"] == "test"
    assert shown["explanation"]["paths"]


@pytest.mark.parametrize("name", recipe_names())
def test_a_recipe_has_valid_settings_and_a_command(name):
    chosen = recipe(name)
    assert name.startswith(chosen.model)
    assert name.endswith(chosen.data)
    assert model_type(chosen.model).settings_type.parse(chosen.settings).to_dict().items() >= chosen.settings.items()
    assert chosen.description in " ".join(invoke("recipe", name, "--help").stdout.split())


@pytest.mark.skipif("KGTOOLKIT_DATA" not in os.environ, reason="needs the benchmark data")
def test_a_recipe_trains_with_overrides_and_is_tested_on_new_entities(tmp_path):
    as_json(
        "recipe",
        "paths-wn18rr-v1",
        "--out",
        tmp_path,
        "--set",
        "max_length=3",
        "--set",
        "examples=1000",
        "--set",
        "epochs=2",
    )
    metrics = as_json("evaluate", tmp_path)
    assert (metrics["queries"], metrics["candidates"]) == (376, 922)
    assert metrics["mrr"] > 0.65


def test_help_imports_nothing_heavy():
    code = "import sys, kgtoolkit.cli as c; c.main(['recipe', '-h'], standalone_mode=False); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "click" in modules
    assert not {"torch", "numpy", "pandas"} & set(modules)


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_a_real_ctrl_c_saves_and_prints_clean_json_from_an_empty_home(tmp_path):
    run = tmp_path / "run"
    command = [
        "train",
        "demo",
        "--model",
        "hogrn",
        "--out",
        run,
        "--json",
        "--set",
        "epochs=99999",
        "--set",
        "patience=99999",
    ]
    environment = {key: value for key, value in os.environ.items() if key != "DGLBACKEND"} | {"HOME": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-m", "kgtoolkit", *command],
        env=environment,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (
            (run / "run.json").exists() and len(pd.read_csv(run / "history.csv")) >= 2
        ):
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert json.loads(process.communicate()[0])["stopped"] == "interrupted"
    assert process.returncode == 130
    assert kg.load_run(run).outcome.record.best_epoch >= 1
    assert not (tmp_path / ".dgl").exists()
