"""Layers, decoders and losses: ordinary torch modules that work on any DGL graph."""

from kgtoolkit.nn.communicative_conv import CommunicativeConv
from kgtoolkit.nn.composition_attention import CompositionAttention
from kgtoolkit.nn.conve import ConvE
from kgtoolkit.nn.decoders import ComplEx, Decoder, DistMult, RotatE, TransE, TuckER
from kgtoolkit.nn.gated_relational_conv import GatedRelationalConv
from kgtoolkit.nn.losses import hinge_loss, one_against_all_loss, relational_contrastive_loss
from kgtoolkit.nn.node_gru import NodeGRU
from kgtoolkit.nn.norm_dropout import NormDropout
from kgtoolkit.nn.relation_correlation import RelationCorrelation
from kgtoolkit.nn.relation_reasoning import RelationReasoning
from kgtoolkit.nn.relational_convs import BasisConv, CompositionConv, MessageSum, WeightedConv
from kgtoolkit.nn.subgraph_readout import SubgraphReadout
from kgtoolkit.nn.undirected_conv import UndirectedConv

__all__ = [
    "BasisConv",
    "CommunicativeConv",
    "ComplEx",
    "CompositionAttention",
    "CompositionConv",
    "ConvE",
    "Decoder",
    "DistMult",
    "GatedRelationalConv",
    "MessageSum",
    "NodeGRU",
    "NormDropout",
    "RelationCorrelation",
    "RelationReasoning",
    "RotatE",
    "SubgraphReadout",
    "TransE",
    "TuckER",
    "UndirectedConv",
    "WeightedConv",
    "hinge_loss",
    "one_against_all_loss",
    "relational_contrastive_loss",
]
