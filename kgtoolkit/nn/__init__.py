"""Layers, decoders and losses: ordinary torch modules that work on any DGL graph."""

from kgtoolkit.nn.composition_attention import CompositionAttention
from kgtoolkit.nn.decoders import ComplEx, ConvE, Decoder, DistMult, TransE
from kgtoolkit.nn.gated_relational_conv import GatedRelationalConv
from kgtoolkit.nn.losses import hinge_loss, one_against_all_loss, relational_contrastive_loss
from kgtoolkit.nn.norm_dropout import NormDropout
from kgtoolkit.nn.relation_reasoning import RelationReasoning
from kgtoolkit.nn.subgraph_readout import SubgraphReadout
from kgtoolkit.nn.undirected_conv import UndirectedConv

__all__ = [
    "ComplEx",
    "CompositionAttention",
    "ConvE",
    "Decoder",
    "DistMult",
    "GatedRelationalConv",
    "NormDropout",
    "RelationReasoning",
    "SubgraphReadout",
    "TransE",
    "UndirectedConv",
    "hinge_loss",
    "one_against_all_loss",
    "relational_contrastive_loss",
]
