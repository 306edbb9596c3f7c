import json
import os
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from planted import family, family_splits, inductive_family
from selenium import webdriver
from selenium.webdriver.common.by import By

import kgtoolkit as kg
from kgtoolkit.api import reporting
from kgtoolkit.cli import main
from kgtoolkit.evaluation.breakdown import reliability_bins
from kgtoolkit.graph import Dataset
from kgtoolkit.models import MODELS
from kgtoolkit.reports import run_plots

MARKUP = '"></script><img src=x onerror="document.title=1">$^$'


@pytest.fixture
def text_of(tmp_path, monkeypatch):
    """A report's words. The plots, which take most of the time, are left to the other tests."""
    for plot in ("training", "by_degree", "calibration"):
        monkeypatch.setattr(run_plots, plot, lambda *_: "plot")

    def text_of(run):
        page = kg.report(run, tmp_path / "report.html", top=3).read_text(encoding="utf-8")
        return " ".join(re.sub("<[^>]*>", " ", page).split())

    return text_of


@pytest.mark.parametrize("model", MODELS)
def test_every_model_has_a_report(model, text_of):
    run = kg.train(family(8), model, epochs=1)
    text = text_of(run)
    assert f"{run.evaluate()['mrr']:.3f} mean of 1 / rank" in text
    assert text.count("Score ") >= 3 and "X -mother-&gt; A -husband-&gt; Y" in text


def test_a_costly_model_gets_a_sample_and_says_so(trained, text_of, monkeypatch):
    monkeypatch.setattr(reporting, "_TO_RANK", (0, 400))
    monkeypatch.setattr(reporting, "_FEWEST_RANKED", 1)
    monkeypatch.setattr(reporting, "_MOST_COSTLY_ENTITIES", 10)
    text, expected = text_of(trained("mines")), trained("mines").evaluate(protocol="sampled", sample=4)
    assert "4 test facts, drawn at random from 10" in text and "Protocol: sampled" in text
    assert f"{expected['mrr']:.3f} mean of 1 / rank" in text
    assert "that rules favour" in text and "too slow to check" in text


def test_an_inductive_test_is_shown_where_the_model_can_take_it(text_of):
    assert "cannot answer about the new entities" in text_of(kg.train(inductive_family(8), "complex", epochs=1))
    assert "about a second graph" in text_of(kg.train(inductive_family(8), "paths", epochs=1))


def test_without_held_out_facts_or_rules(tmp_path):
    data = Dataset.from_frames({"train": family_splits(8)["train"].query("relation == 'husband'")})
    page = kg.report(kg.train(data, "complex", epochs=2, dim=4), tmp_path / "bare.html").read_text(encoding="utf-8")
    for words in ("has no test facts", "not calibrated", "no validation facts", "No pattern", "scored all 256"):
        assert words in page


def test_probabilities_fitted_against_negatives_are_checked_against_negatives(text_of):
    data = family(16)
    wrong = {split: data.splits[split][:, ::-1] for split in ("valid", "test")}
    run = kg.train(data, "complex", epochs=2, dim=4).calibrate(data.graph.to_pandas(wrong["valid"]))
    assert "the test has none to check" in text_of(run)
    run.data = replace(data, test_negatives=wrong["test"])
    assert f"error of {2 * len(data.test)} test answers" in text_of(run)


def test_reliability_by_hand():
    bins = reliability_bins(np.array([0.02, 0.08, 0.9, 1.0]), np.array([False, True, True, True]))
    assert bins.to_numpy() == pytest.approx(np.array([[0.05, 0.5, 2], [0.95, 1, 2]]))


def test_command_writes_into_the_run_and_over_nothing_else(trained, tmp_path):
    trained("paths").save(tmp_path)
    written = json.loads(CliRunner().invoke(main, ["report", str(tmp_path), "--top", "2", "--json"]).stdout)
    assert written == {"report": str(tmp_path / "report.html")}
    for name, message in (("history.csv", "must end in .html"), ("absent/a.html", "Cannot write")):
        assert message in CliRunner().invoke(main, ["report", str(tmp_path), "--output", tmp_path / name]).stderr


def test_a_picture_is_valid_svg_whatever_the_names(trained):
    why = trained("paths").explain("child0-0", "father", "father0")
    picture = ElementTree.fromstring(replace(why, names=dict.fromkeys(why.names, "<&\x00")).to_svg())
    assert "<&\\x00" in picture.itertext()


@pytest.fixture
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    quiet = ["disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"]
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in ("headless", "no-first-run", *quiet, *["no-sandbox"] * as_root):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def test_the_page_in_a_browser(browser, tmp_path):
    splits = {split: facts + MARKUP for split, facts in family_splits(24).items()}
    run = kg.train(Dataset.from_frames(splits, name=MARKUP), "paths", epochs=2, max_length=3)
    browser.get(kg.report(run, tmp_path / "report.html", top=12).as_uri())

    def find(selector):
        return browser.find_elements(By.CSS_SELECTOR, selector)

    def column(section, number):
        cells = f"#{section} tbody:not([hidden]) > tr:first-child > td:nth-child({number})"
        return browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(c => c.innerText)", cells
        )

    assert browser.title == f"What is missing from {MARKUP}"
    assert [image.get_property("naturalWidth") > 0 for image in find("img")] == [True] * 3
    assert not find("[src]:not([src^='data:']), [href]:not([href^='#'])")

    heads = column("discoveries", 1)
    assert len(heads) == len(find(".why svg")) == 12 and column("discoveries", 2)[0] == f"father{MARKUP}"
    assert not find(".why svg")[1].is_displayed()
    find(".toggle")[1].click()
    assert find(".why svg")[1].is_displayed()

    find("#discoveries input")[0].send_keys('FATHER" confirmed')
    assert set(column("discoveries", 4)) == {"confirmed"} and len(column("discoveries", 1)) < 12
    assert find("#discoveries output")[0].text == f"{len(column('discoveries', 1))} of 12"

    supports, header = sorted(map(int, column("rules", 4))), find("#rules th button")[3]
    for expected in (supports[::-1], supports):
        header.click()
        assert list(map(int, column("rules", 4))) == expected
    find("#data th button")[0].click()
    assert column("data", 1) == sorted(run.data.graph.relations.names)

    browser.set_window_size(500, 800)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert browser.get_log("browser") == []
