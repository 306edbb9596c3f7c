"""Layers, decoders and losses: ordinary torch modules that work on any DGL graph."""

from kgtoolkit.nn.composition_attention import CompositionAttention
from kgtoolkit.nn.decoders import ComplEx, ConvE, Decoder, DistMult, TransE
from kgtoolkit.nn.losses import hinge_loss, one_against_all_loss, relational_contrastive_loss
from kgtoolkit.nn.norm_dropout import NormDropout
from kgtoolkit.nn.relation_reasoning import RelationReasoning

__all__ = [
    "ComplEx",
    "CompositionAttention",
    "ConvE",
    "Decoder",
    "DistMult",
    "NormDropout",
    "RelationReasoning",
    "TransE",
    "hinge_loss",
    "one_against_all_loss",
    "relational_contrastive_loss",
]
