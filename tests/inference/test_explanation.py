import re
from dataclasses import replace
from html.parser import HTMLParser

import pandas as pd
import pytest
import torch

ASKED = ("child0-0", "father", "father0")


@pytest.mark.parametrize("model", ["paths", "hogrn", "mines"])
def test_paths_are_stored_facts_and_their_fall_is_what_a_graph_without_them_gives(trained, model, monkeypatch):
    run = trained(model)
    why, facts = run.explain(*ASKED, top=2), run.data.graph.to_pandas().to_numpy().tolist()
    assert [path.weight for path in why.paths] == sorted((path.weight for path in why.paths), reverse=True)
    assert why.paths
    degrees = torch.tensor(run.data.graph.degrees + 1.0).float()  # HoGRN's go on counting the facts

    def old_scale(scaling, source, destination, *_):
        return (degrees[source] * degrees[destination]).rsqrt()

    monkeypatch.setattr("kgtoolkit.sampling.message_graph.degree_scale", old_scale)
    for path in why.paths:
        assert (path.nodes[0], path.nodes[-1]) == (ASKED[0], ASKED[2])
        assert all(edge in facts for edge in path.edges)
        rest = [fact for fact in facts if fact not in path.edges]
        assert path.fall == pytest.approx(why.score - run.score([ASKED], graph=rest)["score"][0], abs=1e-3)
    assert why.to_networkx().number_of_edges() == len({tuple(edge) for path in why.paths for edge in path.edges})


@pytest.mark.parametrize(
    ("model", "reason"), [("paths", "No path"), ("hogrn", "No path"), ("complex", "uses no paths")]
)
def test_a_score_with_no_path_behind_it_says_so(trained, model, reason):
    why = trained(model).explain("town0", "father", "town0")
    assert why.paths == []
    assert reason in str(why)
    assert "town0 is the head of 0 other father facts" in why.note


def test_names_stay_text_in_the_page_and_the_terminal(trained, tmp_path):
    run, hostile = trained("paths"), '<script>"\x1b[2J'
    run = replace(
        run, data=run.data.described(pd.DataFrame({"id": ["mother0", "father0"], "name": [hostile, "</title><b>"]}))
    )
    why, tags, texts = run.explain(*ASKED), [], []
    why.to_html(tmp_path / "why.html")
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((tmp_path / "why.html").read_text(encoding="utf-8"))
    assert "svg" in tags
    assert not {"script", "b"} & set(tags)
    assert hostile.replace("\x1b", r"\x1b") in texts
    assert "\x1b" not in str(why)


def test_a_heavier_path_is_drawn_wider(trained):
    why = trained("paths").explain(*ASKED)
    widths = [float(width) for width in re.findall(r'class="fact".*?stroke-width="([\d.]+)"', why._repr_html_())]
    weights = list(reversed(why.edge_weights().values()))
    assert len(set(widths)) > 1
    assert [width for _, width in sorted(zip(weights, widths, strict=True))] == sorted(widths)
