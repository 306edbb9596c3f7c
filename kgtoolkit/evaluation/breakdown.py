"""Results in groups: by relation, by how much the graph knows of an entity, and by probability."""

from itertools import pairwise

import numpy as np
import pandas as pd

from kgtoolkit.evaluation.protocols import Ranking, query_values
from kgtoolkit.graph import Ids, KnowledgeGraph

_BAND_STARTS = [0, 1, 2, 4, 10, 30, 100]
_BANDS = [f"{low}-{high - 1}" if high - low > 1 else str(low) for low, high in pairwise(_BAND_STARTS)] + ["100+"]

GROUPINGS = ("relation", "asked_degree", "answer_degree")


def query_table(graph: KnowledgeGraph, ranking: Ranking) -> pd.DataFrame:
    """A row for each query: its `triple`, its group under each of GROUPINGS, and its share in each metric.

    A degree is the number of facts in `graph` about the entity that is asked about, or about the right answer.
    """
    asked, relation, answer = ranking.queries.T

    def band(entities: Ids) -> pd.Categorical:
        return pd.Categorical.from_codes(np.digitize(graph.degrees[entities], _BAND_STARTS[1:]), _BANDS)

    groups = graph.relations.names.array[relation % graph.num_relations], band(asked), band(answer)
    return pd.DataFrame({"triple": ranking.rows, **dict(zip(GROUPINGS, groups, strict=True))}).assign(
        **query_values(ranking.ranks)
    )


def breakdown(queries: pd.DataFrame, by: str) -> pd.DataFrame:
    """The metrics of each group of a `query_table`: relations with the most queries first, degrees in their order."""
    groups = queries.drop(columns=["triple", *set(GROUPINGS) - {by}]).groupby(by, observed=True)
    table = groups.size().to_frame("queries").join(groups.mean()).reset_index().astype({by: "string"})
    return (
        table.sort_values("queries", ascending=False, kind="stable", ignore_index=True) if by == "relation" else table
    )


def reliability_bins(probabilities: np.ndarray, true: np.ndarray, bins: int = 10) -> pd.DataFrame:
    """For each tenth of the scale that has `answers`: their mean `probability`, and the `frequency` of true ones."""
    answers = pd.DataFrame({"probability": probabilities, "frequency": true})
    groups = answers.groupby((answers["probability"] * bins).astype(int).clip(upper=bins - 1).to_numpy())
    return groups.mean().assign(answers=groups.size())
