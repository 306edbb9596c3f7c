import pytest
import torch

from kgtoolkit.nn.node_gru import NodeGRU


@pytest.mark.parametrize(
    ("sizes", "tail_place"), [([4, 1, 7, 2, 7, 3, 2], [1, 0, 1, 1, 0, 1, 0]), ([2, 1], [1, 0])], ids=["mixed", "bare"]
)
def test_it_is_a_bidirectional_gru_on_each_subgraph_alone(sizes, tail_place):
    torch.manual_seed(0)
    layer, whole = NodeGRU(5), torch.nn.GRU(5, 5, bidirectional=True)
    torch.nn.init.normal_(layer.bias)
    cells = {"_l0": layer.ahead, "_l0_reverse": layer.back}
    whole.load_state_dict({key + end: value for end, cell in cells.items() for key, value in cell.state_dict().items()})
    states = torch.randn(sum(sizes), 5, requires_grad=True)
    outputs = [whole((nodes + layer.bias).relu())[0] for nodes in states.split(sizes)]
    expected = torch.stack([output[[0, tail]] for output, tail in zip(outputs, tail_place, strict=True)], 1)
    actual = torch.stack(layer(states, torch.tensor(sizes), torch.tensor(tail_place)))
    direction = torch.randn_like(expected)
    torch.testing.assert_close(*((out, *torch.autograd.grad(out, states, direction)) for out in (actual, expected)))
