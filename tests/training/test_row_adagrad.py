import numpy as np
import pytest
import torch

from kgtoolkit.models.embedding import rows_of
from kgtoolkit.training.row_adagrad import RowAdagrad


@pytest.mark.parametrize("shape", [(40, 5), (40,)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["kernel", "torch"])
def test_steps_are_adagrad_with_one_fading_sum_a_row(dtype, shape):
    rng = np.random.default_rng(0)
    expected, squares = rng.normal(size=shape).reshape(40, -1), np.zeros(40)
    table = torch.nn.Parameter(torch.tensor(expected.reshape(shape), dtype=dtype))
    optimizer = RowAdagrad([table], lr=0.1)
    for _ in range(4):
        rows, gradient, table.grad = rng.permutation(40)[:25], rng.normal(size=(25, expected.shape[1])), None
        rows_of(table, rows, sparse=True).backward(torch.tensor(gradient, dtype=dtype).view(25, *shape[1:]))
        optimizer.step()
        optimizer.fade(2)
        squares[rows] += (gradient**2).mean(1)
        expected[rows] -= 0.1 * 32**0.5 * gradient / np.sqrt(squares[rows, None])
        squares /= 4
    np.testing.assert_allclose(table.detach(), expected.reshape(shape), atol=1e-5)
