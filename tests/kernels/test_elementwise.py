import numba
import numpy as np
import pytest
import torch
from scipy.special import expit

from kgtoolkit.kernels import elementwise
from kgtoolkit.kernels.compilation import array
from kgtoolkit.kernels.elementwise import dropout_factor, f32, load, store


@pytest.mark.parametrize(
    ("function", "reference", "low", "high"),
    [
        (elementwise.exp_of_negative, np.exp, -40, 0),
        (elementwise.log1p_of_fraction, np.log1p, 0, 1),
        (elementwise.sigmoid, expit, -40, 40),
        (elementwise.tanh, np.tanh, -12, 12),
        (elementwise.tanh, np.tanh, -0.1, 0.1),
    ],
)
def test_functions_match_double_precision(function, reference, low, high):
    points = np.linspace(low, high, 2001, dtype=f32)
    np.testing.assert_allclose([function(x) for x in points], reference(points.astype(float)), rtol=1e-5)


def test_extremes_saturate():
    assert [elementwise.tanh(f32(x)) for x in (-np.inf, -1e30, 1e30, np.inf)] == [-1, -1, 1, 1]
    assert np.finfo(f32).tiny < elementwise.exp_of_negative(f32(-1e30)) < 1e-17


def test_nan_stays_nan():
    assert np.isnan(elementwise.tanh(f32("nan")))
    assert np.isnan(elementwise.sigmoid(f32("nan")))


@numba.njit
def factors(seed, count, rate):
    out = np.empty(count, f32)
    for position in range(count):
        out[position] = dropout_factor(seed, position, rate)
    return out


@pytest.mark.parametrize("rate", [0, 0.2, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    drawn = factors(7, 200_000, f32(rate))
    assert (drawn == 0).mean() == pytest.approx(rate, abs=0.005)
    np.testing.assert_allclose(drawn[drawn != 0], 1 / (1 - rate), rtol=1e-6)


def test_dropout_is_uncorrelated_between_positions_and_seeds():
    drawn, next_seed = (factors(seed, 200_000, f32(0.5)) for seed in (7, 8))
    for other in next_seed, *(np.roll(drawn, lag) for lag in (1, 2, 128, 150)):
        assert abs(np.corrcoef(drawn, other)[0, 1]) < 0.01


def test_bfloat16_is_read_and_written_as_torch_does():
    @numba.njit
    def copy(source, target):
        for index in range(len(source)):
            store(target, index, load(source, index))

    values = torch.randn(200, generator=torch.Generator().manual_seed(0))
    narrow, wide = torch.empty(200, dtype=torch.bfloat16), torch.empty(200)
    copy(array(values), array(narrow))
    copy(array(narrow), array(wide))
    assert torch.equal(wide, values.bfloat16().float())
