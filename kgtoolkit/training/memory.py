"""How much memory a training will take, worked out before it starts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import torch

from kgtoolkit import team
from kgtoolkit.errors import KGError
from kgtoolkit.graph import KnowledgeGraph
from kgtoolkit.models import Model
from kgtoolkit.models.embedding import EmbeddingModel
from kgtoolkit.models.encoder import EncoderModel
from kgtoolkit.models.subgraph import SubgraphModel
from kgtoolkit.training.one_against_all import Plan

_FLOAT = 4
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class Need:
    size: float  # in bytes
    purpose: str
    remedy: str


def _embedding_needs(model: EmbeddingModel, settings: Any, graph: KnowledgeGraph, device: torch.device) -> list[Need]:
    plan, vector = Plan.of(graph, settings, model.reads_graph), _FLOAT * settings.dim
    fewer = "Lower batch_size" + ("." if plan.samples else ", or sample with loss=softmax and negatives=256.")
    needs = [Need(3 * _FLOAT * plan.queries * plan.candidates, "a step's scores", fewer)]
    width = max(parameter.shape[-1] for parameter in [model.entities, *model.decoder.parameters()])
    needs.append(Need(4 * _FLOAT * plan.queries * width, "the decoder", "Lower batch_size, or the decoder's size."))
    if not isinstance(model, EncoderModel):
        return needs
    layers, nodes, edges = len(model.norms), graph.num_entities, graph.num_entities + 2 * len(graph)
    fused = settings.fused and device.type == "cpu" and getattr(settings, "composition", "multiply") == "multiply"
    needs.append(Need(60 * edges + 3 * vector * nodes, "encoding the whole graph", "Lower dim, or use --model paths."))
    remedy = "Set batching=mini-batch and loss=softmax, or lower layers."
    if plan.mini_batch:
        edges = min(edges, plan.candidates * (1 + settings.fanout) ** layers)
        nodes, layers, remedy = min(nodes, edges), 1, "Lower fanout, layers or batch_size."
    return [*needs, Need(vector * layers * (5 * nodes + (not fused) * 8 * edges), "the layers' states", remedy)]


def needs(kind: type[Model], settings: Any, graph: KnowledgeGraph, device: torch.device) -> list[Need]:
    with torch.device("meta"):
        model = kind.create(graph.num_entities, graph.num_relations, settings)
    weights = sum(parameter.nbytes for parameter in model.parameters())
    sparse = isinstance(model, EmbeddingModel) and Plan.of(graph, settings, model.reads_graph).mini_batch
    # The weights, the best ones and their replacement, a checkpoint on its way; the mean; gradients and Adam's moments.
    copies = 4 + 2 * bool(settings.averaging) + 5 * (not sparse)
    smaller = "Lower dim." if kind.handles_new_entities else "Lower dim, or use --model paths."
    found = [Need(copies * weights, "the weights and their copies", smaller)]
    if isinstance(model, EmbeddingModel):
        return found + _embedding_needs(model, settings, graph, device)
    found.append(
        Need(
            200 * len(graph) + min(20_000 * len(graph), 2**30), "indexes of the graph", "Train on a part of the graph."
        )
    )
    if isinstance(model, SubgraphModel):
        nodes = min(settings.batch_size, len(graph)) * (1 + settings.negatives) * model.sampler.most_nodes(graph)
        remedy = "Lower batch_size, or limit max_nodes and max_neighbours."
        found.append(Need(40 * _FLOAT * settings.dim * nodes, "a step's subgraphs", remedy))
    return found


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    limit = _CONTAINER_LIMIT.is_file() and _CONTAINER_LIMIT.read_text().strip()
    sharers, used = team.size_on_this_machine(), psutil.Process().memory_info().rss
    free = psutil.virtual_memory().available // sharers
    return min(free, int(limit) // sharers - used) if limit and limit != "max" else free


def size_text(size: float) -> str:
    return f"{size / 2**30:,.1f} GB"


def checked_estimate(kind: type[Model], settings: Any, graph: KnowledgeGraph, device: torch.device) -> float:
    """Bytes beyond those that the data takes. Refuses a training that would not fit."""
    parts, free = needs(kind, settings, graph, device), free_memory(device)
    if (total := sum(part.size for part in parts)) > free:
        most = max(parts, key=lambda part: part.size)
        raise KGError(
            f"This training needs about {size_text(total)} of {'GPU ' * (device.type == 'cuda')}memory, and"
            f" {size_text(free)} is free. {size_text(most.size)} is for {most.purpose}. {most.remedy}"
        )
    return total
