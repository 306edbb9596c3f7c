import json
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner
from planted import family_splits

import kgtoolkit as kg
from kgtoolkit.api import run_store
from kgtoolkit.cli import main
from kgtoolkit.models import model_type
from kgtoolkit.studies import read_study, study_names, study_path
from kgtoolkit.training.loop import Trainer

BASE = 'data = "family"\nmodel = "complex"\n'
OPTIMIZER = model_type("complex").settings_type().optimizer
SMALL = "[settings]\nepochs = 3\ndim = 8\n"


@pytest.fixture
def write(tmp_path):
    (tmp_path / "family").mkdir()
    for split, facts in family_splits(12).items():
        facts.to_csv(tmp_path / "family" / f"{split}.csv", index=False)

    def write(text, name="mine"):
        (tmp_path / f"{name}.toml").write_text(text)
        return tmp_path / f"{name}.toml"

    return write


@pytest.fixture
def epochs(monkeypatch):
    """The number of each epoch that is run."""
    seen, run_epoch = [], Trainer._run_epoch

    def counted(trainer, *arguments):
        seen.append(len(trainer.record.history) + 1)
        return run_epoch(trainer, *arguments)

    monkeypatch.setattr(Trainer, "_run_epoch", counted)
    return seen


def test_rows_are_those_of_training_by_hand(write, tmp_path):
    path = write(f'{BASE}seeds = [0, 1]\nacross = "dim"\n{SMALL}[grid]\ndim = [4, 16]\n[variants]\n"$a^$ 名" = {{}}')
    result = kg.study(path, tmp_path / "out")
    by_hand = [kg.train(tmp_path / "family", "complex", epochs=3, dim=16, seed=seed).evaluate() for seed in (0, 1)]
    first, second = (figures["mrr"] for figures in by_hand)
    assert result.runs["mrr"][2:].tolist() == [first, second]
    assert result.runs[["dim", "seed"]].to_numpy().tolist() == [[4, 0], [4, 1], [16, 0], [16, 1]]
    summary = pd.read_csv(tmp_path / "out" / "mine.csv").iloc[1]
    assert (summary["mrr"], summary["mrr_sd"]) == pytest.approx(((first + second) / 2, abs(first - second) / 2**0.5))
    assert result.table["mrr"][1] == f"{summary['mrr']:.4f} ± {summary['mrr_sd']:.4f}"
    assert len(pd.read_csv(tmp_path / "out" / "mine-runs.csv")) == 4
    assert (tmp_path / "out" / "mine.png").read_bytes().startswith(b"\x89PNG")


def test_runs_are_shared_and_never_stale(write, tmp_path, epochs):
    out = tmp_path / "out"
    first = kg.study(write(BASE + SMALL), out).runs
    other = write(f'{BASE}protocol = "sampled"\n{SMALL}[variants]\nsame = {{ optimizer = "{OPTIMIZER}" }}', "other")
    second = kg.study(other, out).runs
    assert len(epochs) == 3 and "auc_pr" in second
    assert second[["run", "training_cpu_seconds"]].equals(first[["run", "training_cpu_seconds"]])
    assert kg.study(other, out, dim=4).runs["run"][0] != first["run"][0]
    with (tmp_path / "family" / "train.csv").open("a") as facts:
        facts.write("mother0,lives_in,elsewhere\n")
    assert kg.study(other, out).runs["run"][0] != first["run"][0]
    assert len(epochs) == 9


def test_a_run_that_was_deleted_or_changed_is_not_reported(write, tmp_path, epochs):
    path, out = write(BASE + SMALL), tmp_path / "out"
    folder = out / kg.study(path, out).runs["run"][0]
    shutil.rmtree(folder)
    kg.study(path, out)
    assert len(epochs) == 6
    kg.train(tmp_path / "family", out=folder, resume=True, epochs=4)
    with pytest.raises(kg.KGError, match="has been changed"):
        kg.study(path, out)


def test_resumes_inside_a_run(write, tmp_path, epochs, monkeypatch):
    path, step, clock = write(f"{BASE}seeds = [0, 1]\n{SMALL}"), Trainer.step, [0]

    def interrupted(*arguments):
        if len(epochs) == 5:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(run_store, "process_time", lambda: clock[0] + len(epochs))
    monkeypatch.setattr(Trainer, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        kg.study(path, tmp_path / "out")
    assert pd.read_csv(tmp_path / "out" / "mine.csv")["seeds"].tolist() == [1]
    clock[0] = 1000
    resumed = kg.study(path, tmp_path / "out").runs
    assert epochs == [1, 2, 3, 1, 2, 2, 3]
    assert resumed["training_cpu_seconds"].tolist() == [3, 4]
    assert resumed["mrr"].equals(kg.study(path, tmp_path / "unbroken").runs["mrr"])


def test_command_goes_on_after_a_diverged_run(write, tmp_path):
    path = write(f"{BASE}{SMALL}[grid]\nlr = [1e30, 0.1, 0.2]")
    arguments = ["study", str(path), "--out", str(tmp_path / "out"), "--seeds", "3", "--set", "epochs=2", "--json"]
    result = CliRunner().invoke(main, [*arguments, "--only", "lr=1e+30,0.1"])
    failed, fine = json.loads(result.stdout)["runs"]
    assert result.exit_code == 1 and "1 of 2 runs failed" in result.stderr
    assert "NaN" in failed["error"] and failed["mrr"] is None
    assert (fine["lr"], fine["seed"], fine["epochs_done"], fine["error"]) == (0.1, 3, 2, None)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (BASE + "seed = 1", {}, "Did you mean 'seeds'"),
        (BASE + "[grid", {}, "Cannot read the study"),
        (BASE + "[grid]\ndim = [8, -1]", {}, "dim cannot be -1"),
        (BASE + "[grid]\ndim = []", {}, "length >= 1"),
        (BASE + 'metrics = ["auc_pr"]', {}, "sampled"),
        (BASE + "[grid]\ndim = [8]", {"dim": 4}, "varies dim"),
        (BASE + "[grid]\ndim = [8]", {"only": {"dim": 4}}, "Unknown dim '4'"),
        ('model = "complex"', {}, "data and a model"),
        ('recipe = "mines-wn18r-v1"', {}, "Did you mean 'mines-wn18rr-v1'"),
    ],
)
def test_mistakes_show_before_any_training(write, tmp_path, text, options, message):
    with pytest.raises(kg.KGError, match=message):
        kg.study(write(text), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", study_names())
def test_bundled_studies_vary_what_they_say(name):
    cases = read_study(study_path(name)).cases({}, {})
    distinct = {(case.data, model_type(case.model).settings_type.parse(case.settings)) for case in cases}
    assert len(distinct) == len({(case.data, case.variant) for case in cases}) == len(cases) > 1
    assert name in CliRunner().invoke(main, ["study", "--help"]).stdout
