"""ConvE's decoder (Dettmers et al. 2018)."""

import math

import torch
from torch import nn

from kgtoolkit.nn.decoders import Decoder

_MOMENTUM = 0.1  # torch's, for batch norm


class ConvE(Decoder):
    """A convolution over the two vectors, interleaved into an image: equation 18 of HoGRN.

    `query` gives what `network` does, in less time: it folds the second batch norm into the filters, so that the
    feature maps, which are thirty times the input, are written once.
    """

    patches: torch.Tensor  # the pixels under each position of the window

    def __init__(
        self, dim: int, filters: int = 32, kernel_size: int = 3, feature_dropout: float = 0.3, dropout: float = 0.3
    ) -> None:
        super().__init__()
        width = max(side for side in range(1, math.isqrt(2 * dim) + 1) if 2 * dim % side == 0)
        self.image = 2 * dim // width, width
        window = min(kernel_size, self.image[0]), min(kernel_size, width)
        features = filters * (self.image[0] - window[0] + 1) * (width - window[1] + 1)
        self.network = nn.Sequential(
            nn.BatchNorm2d(1),
            nn.Conv2d(1, filters, window, bias=False),
            nn.BatchNorm2d(filters),
            nn.ReLU(inplace=True),
            nn.Dropout(feature_dropout),
            nn.Flatten(),
            nn.Linear(features, dim),
            nn.Dropout(dropout),
            nn.BatchNorm1d(dim),
            nn.ReLU(),
        )
        pixels = torch.arange(2 * dim).view(self.image).unfold(0, window[0], 1).unfold(1, window[1], 1)
        self.register_buffer("patches", pixels.reshape(-1, window[0] * window[1]), persistent=False)

    def query(self, entity: torch.Tensor, relation: torch.Tensor) -> torch.Tensor:
        norm, convolution, _, _, dropout, *rest = self.network
        pixels = norm(torch.stack([entity, relation], 2).view(-1, 1, *self.image)).flatten(1)
        filters, shifts = self._normalised(convolution.get_parameter("weight").flatten(1), pixels)
        windows = pixels.index_select(1, self.patches.T.flatten()).unflatten(1, self.patches.T.shape)
        features = torch.baddbmm(shifts[:, None], filters.expand(len(pixels), -1, -1), windows).relu_()
        return nn.Sequential(*rest)(dropout(features))

    def _normalised(self, filters: torch.Tensor, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """A filter's output has the mean and variance that follow from those of the windows."""
        norm = self.network[2]
        assert isinstance(norm, nn.BatchNorm2d) and norm.running_mean is not None and norm.running_var is not None
        mean, variance = norm.running_mean, norm.running_var
        if self.training:
            centre = pixels.mean(0)[self.patches].mean(0)
            products = (pixels.T @ pixels / len(pixels))[self.patches[:, :, None], self.patches[:, None]].mean(0)
            mean, variance = filters @ centre, (filters @ (products - centre.outer(centre)) * filters).sum(1).relu()
            count = len(pixels) * len(self.patches)
            norm.running_mean.lerp_(mean.detach(), _MOMENTUM)
            norm.running_var.lerp_(variance.detach() * count / max(count - 1, 1), _MOMENTUM)
        gain = norm.weight * (variance + norm.eps).rsqrt()
        return filters * gain[:, None], norm.bias - mean * gain
