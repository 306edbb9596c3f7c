"""TransE, DistMult, ConvE, RotatE and TuckER: a decoder straight on the tables, with inverse relations."""

from typing import ClassVar, Literal

from kgtoolkit import nn
from kgtoolkit.models.embedding import EmbeddingModel, SoftmaxSettings
from kgtoolkit.models.settings import Fraction, Positive, Size, Weight


class DecoderOnlySettings(SoftmaxSettings, frozen=True, kw_only=True):
    entity_dropout: Fraction = 0.0


class DistMultSettings(DecoderOnlySettings, frozen=True, kw_only=True):
    optimizer: Literal["adam", "adagrad"] = "adagrad"
    lr: Positive = 0.1
    entity_decay: Fraction = 0.0
    l2: Weight = 0.05


class DistMult(EmbeddingModel):
    settings_type = DistMultSettings

    def __init__(self, num_entities: int, num_relations: int, *, dim: int = 128, entity_dropout: float = 0.0) -> None:
        super().__init__(num_entities, num_relations, dim, nn.DistMult(), entity_dropout)
        self.relations.data += 1


class TransESettings(DecoderOnlySettings, frozen=True, kw_only=True):
    margin: Weight = 9.0


class TransE(EmbeddingModel):
    settings_type = TransESettings
    decoder_type: ClassVar[type[nn.TransE]] = nn.TransE

    def __init__(
        self,
        num_entities: int,
        num_relations: int,
        *,
        dim: int = 128,
        margin: float = 9.0,
        entity_dropout: float = 0.0,
        fused: bool = True,
    ) -> None:
        super().__init__(num_entities, num_relations, dim, self.decoder_type(margin, fused), entity_dropout)
        self.relations.data[num_relations:] = self.decoder_type.inverse(self.relations.data[:num_relations])


class RotatESettings(TransESettings, frozen=True, kw_only=True):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_even_dim("rotate")


class RotatE(TransE):
    settings_type = RotatESettings
    decoder_type = nn.RotatE


class ConvESettings(DecoderOnlySettings, frozen=True, kw_only=True):
    lr: Positive = 0.01
    l2: Weight = 0.03
    entity_decay: Fraction = 0.05
    entity_dropout: Fraction = 0.2
    filters: Size = 16
    kernel_size: Size = 3
    feature_dropout: Fraction = 0.0
    decoder_dropout: Fraction = 0.1


class ConvE(EmbeddingModel):
    settings_type = ConvESettings

    def __init__(
        self,
        num_entities: int,
        num_relations: int,
        *,
        dim: int = 128,
        filters: int = 16,
        kernel_size: int = 3,
        entity_dropout: float = 0.2,
        feature_dropout: float = 0.0,
        decoder_dropout: float = 0.1,
    ) -> None:
        decoder = nn.ConvE(dim, filters, kernel_size, feature_dropout, decoder_dropout)
        super().__init__(num_entities, num_relations, dim, decoder, entity_dropout)


class TuckERSettings(DecoderOnlySettings, frozen=True, kw_only=True):
    l2: Weight = 0.02
    score_scale: Positive = 0.5
    entity_dropout: Fraction = 0.3
    core_dim: Size = 32
    decoder_dropout: Fraction = 0.3


class TuckER(EmbeddingModel):
    settings_type = TuckERSettings

    def __init__(
        self,
        num_entities: int,
        num_relations: int,
        *,
        dim: int = 128,
        core_dim: int = 32,
        entity_dropout: float = 0.3,
        decoder_dropout: float = 0.3,
    ) -> None:
        super().__init__(num_entities, num_relations, dim, nn.TuckER(dim, core_dim, decoder_dropout), entity_dropout)
