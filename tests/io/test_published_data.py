"""Against the publishers' own counts. Needs KGTOOLKIT_DATA."""

import gzip
import re

import pyoxigraph
import pytest

from kgtoolkit import KGError
from kgtoolkit.io import catalogue, inspect, load


def test_every_catalogue_entry_verifies(benchmarks):
    assert set(catalogue.entries()) == {path.name for path in benchmarks.iterdir() if path.is_dir()}
    for name in catalogue.entries():
        catalogue.read_entry(name)


def test_codex_has_negatives(benchmarks):
    assert [len(part) for part in load("codex-s").splits.values()] == [32_888, 1_827, 1_827, 1_828, 1_828]


@pytest.mark.parametrize(
    "name, entities, mean, median", [("nell23k", 22_925, 2.21, 1), ("fb15k-237-10", 11_512, 5.84, 4)]
)
def test_sparsity_is_that_of_the_hogrn_paper(benchmarks, name, entities, mean, median):
    found = inspect(name)
    assert (found.entities, round(found.out_degree["mean"], 2), found.out_degree["median"]) == (entities, mean, median)


def test_known_flaws_are_found(benchmarks):
    singer = inspect("wd-singer")
    assert (singer.splits["train"], singer.leaks["valid_in_train"], singer.leaks["test_in_train"]) == (
        16_142 - 236,
        70,
        64,
    )
    assert inspect("wn18rr").leaks["test_with_unseen_entity"] == 210


def test_published_files_by_path(benchmarks):
    assert load(benchmarks / "nell-995-v1").fingerprint == load("nell-995-v1").fingerprint
    with pytest.raises(KGError, match="--columns 1,3,2"):
        load(benchmarks / "wd-singer")


def test_hetionet(samples):
    data = load(samples / "hetionet-edges.sif.gz", nodes=samples / "hetionet-nodes.tsv.gz", relation="CtD")
    assert (len(data.whole), data.graph.num_entities, data.graph.num_relations) == (99_676, 26_574, 24)
    assert len(data.test) == round(755 / 10)
    assert "" not in data.graph.entities.labels


def test_kgx(samples):
    lines = (samples / "kgx-edges.tsv").read_text().splitlines()[1:]
    graph = load(samples / "kgx-edges.tsv").whole
    assert (len(lines), graph.num_relations) == (539, 8)
    assert set(graph.to_pandas()[["head", "tail", "relation"]].itertuples(index=False)) == {
        tuple(line.split("\t")[:3]) for line in lines
    }


def test_music(samples, notices):
    content = gzip.decompress((samples / "music.ttl.gz").read_bytes())
    statements = list(pyoxigraph.parse(content, pyoxigraph.RdfFormat.TURTLE, lenient=True))
    links = [statement for statement in statements if not isinstance(statement.object, pyoxigraph.Literal)]
    assert len(load(samples / "music.ttl.gz").whole) == len(set(links))
    assert f"{len(statements) - len(links):,} literal statements" in notices.text


def test_freebase_names(samples):
    path = samples / "fb15k-237-names.tsv.gz"
    expected = dict(re.findall(r"(.+)\t(.+)", gzip.decompress(path.read_bytes()).decode()))
    entities = load("fb15k-237-v1", nodes=path).graph.entities
    assert entities.labels.tolist() == [expected[name].strip() for name in entities.names]
