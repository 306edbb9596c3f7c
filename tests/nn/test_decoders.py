from copy import deepcopy

import pytest
import torch
from torch.nn import functional

from kgtoolkit.nn import ComplEx, ConvE, DistMult, RotatE, TransE, TuckER
from kgtoolkit.nn.precision import product_type


def vectors(dim=8):
    torch.manual_seed(0)
    return torch.randn(3, 6, dim)


def score(decoder, heads, relations, tails):
    return decoder.compare(decoder.query(heads, relations), tails)


def test_distmult_is_equation_17():
    expected = torch.stack([h @ torch.diag(r) @ t for h, r, t in zip(*vectors(), strict=True)])
    torch.testing.assert_close(score(DistMult(), *vectors()), expected)


def test_transe_is_equation_16_with_a_margin():
    h, r, t = vectors()
    torch.testing.assert_close(score(TransE(margin=9.0), h, r, t), 9 - torch.linalg.norm(h + r - t, ord=1, dim=1))


def test_complex_matches_complex_arithmetic():
    h, r, t = torch.complex(*vectors().chunk(2, 2))
    torch.testing.assert_close(score(ComplEx(), *vectors()), (h * r * t.conj()).sum(1).real)


def test_conve_convolves_the_interleaved_vectors_as_20_by_10():
    h, r, t = vectors(100)
    decoder, image = ConvE(100).eval(), torch.empty(6, 200)
    image[:, 0::2], image[:, 1::2] = h, r
    convolution, linear = decoder.network[1], decoder.network[6]
    assert convolution.weight.shape == (32, 1, 3, 3)
    features = functional.conv2d(image.view(6, 1, 20, 10), convolution.weight).relu().flatten(1)
    expected = (linear(features).relu() * t).sum(1)  # untrained batch norms change nothing
    torch.testing.assert_close(score(decoder, h, r, t), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("decoder", "dim"),
    [
        (DistMult(), 8),
        (ComplEx(), 8),
        (TransE(), 8),
        (TransE(fused=False), 8),
        (ConvE(8), 8),
        (ConvE(7), 7),
        (RotatE(), 8),
        (RotatE(fused=False), 8),
        (TuckER(8), 8),
    ],
)
def test_all_pairs_equal_single_pairs(decoder, dim):
    h, r, t = vectors(dim)
    decoder.scale = 0.7
    queries = decoder.eval().query(h, r)
    expected = torch.stack([decoder.compare(query.expand_as(t), t) for query in queries])
    torch.testing.assert_close(decoder.compare_all(queries, t, torch.float32), expected)


@pytest.mark.parametrize("native", [True, False])
def test_bfloat16_is_chosen_only_on_a_cpu_that_has_it(monkeypatch, native):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    assert product_type("auto", torch.device("cpu")) == (torch.bfloat16 if native else torch.float32)
    assert product_type("auto", torch.device("cuda")) == product_type("float32", torch.device("cpu")) == torch.float32


def test_rotate_turns_the_head_and_sums_the_moduli():
    h, r, t = torch.complex(*vectors().chunk(2, 2))
    expected = 9 - (h * torch.exp(1j * r.angle()) - t).abs().sum(1)
    torch.testing.assert_close(score(RotatE(margin=9.0), *vectors()), expected)


def test_tucker_multiplies_the_core_along_its_three_modes():
    (h, r, t), decoder = vectors(), TuckER(8, core_dim=3).eval()
    expected = torch.einsum("trh,nh,nr,nt->n", decoder.core.view(8, 3, 8), h, decoder.shrink(r), t)
    torch.testing.assert_close(score(decoder, h, r, t), expected, rtol=1e-3, atol=1e-3)


def test_conve_trains_as_its_plain_network_does():
    (h, r, t), folded = vectors(12), ConvE(12, filters=5, feature_dropout=0, dropout=0).double()
    h, r, plain = (h.double() + 1).requires_grad_(), r.double(), deepcopy(folded)
    outputs = folded.query(h, r), plain.network(torch.stack([h, r], 2).view(-1, 1, *plain.image))
    results = [
        (out, *torch.autograd.grad((out * t).sum(), [h, *decoder.parameters()]), decoder.network[2].running_var)
        for out, decoder in zip(outputs, (folded, plain), strict=True)
    ]
    torch.testing.assert_close(*results)
