"""ComplEx with the N3 penalty and inverse relations (Lacroix et al. 2018)."""

from typing import Literal

import numpy as np
import torch

from kgtoolkit import nn
from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.models.embedding import Batching, EmbeddingModel, EmbeddingSettings, Tables
from kgtoolkit.models.settings import Count, Fraction, Natural, Positive, Size, Weight
from kgtoolkit.nn.losses import LossKind


class ComplExSettings(EmbeddingSettings, frozen=True, kw_only=True):
    epochs: Count = 100
    patience: Count = 5
    batch_size: Count = 1024
    optimizer: Literal["adam", "adagrad"] = "adagrad"
    lr: Positive = 0.1
    dim: Size = 256
    loss: LossKind = "softmax"
    smoothing: Fraction = 0.0
    negatives: Natural = 2048
    batching: Batching = "auto"
    n3: Weight = 0.35

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_even_dim("complex")


class ComplEx(EmbeddingModel):
    settings_type = ComplExSettings

    def __init__(self, num_entities: int, num_relations: int, *, dim: int = 256, n3: float = 0.35) -> None:
        super().__init__(num_entities, num_relations, dim, nn.ComplEx())
        self.n3 = n3

    def penalty(self, graph: KnowledgeGraph, tables: Tables, queries: Ids, answers: Ids) -> torch.Tensor:
        """The cubed moduli of the vectors that a batch uses, over the mean degree: dense graphs need less."""
        total = tables[0].new_zeros(())
        for table, used in zip(tables, (np.append(queries[:, 0], answers), queries[:, 1]), strict=True):
            rows, counts = (torch.tensor(part, device=self.device) for part in np.unique(used, return_counts=True))
            squares = table.index_select(0, rows).square().view(len(rows), 2, -1).sum(1)
            total = total + (squares * (squares + 1e-12).sqrt()).sum(1) @ counts.float()
        return self.n3 * total / len(answers) * graph.num_entities / (2 * len(graph))
