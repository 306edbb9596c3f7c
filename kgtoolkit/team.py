"""The processes that `torchrun` starts. Outside `assembled`, or without torchrun, the team is this process alone.

Every member runs the same code on the same random draws, and takes its `share` of the costly part. A member's loss is
its part of the batch's, so the sum of the members' gradients is the gradient that one process would get.
"""

import atexit
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar, cast

import torch
from torch import distributed

from kgtoolkit.errors import KGError
from kgtoolkit.notices import logger

Result = TypeVar("Result")

_PATIENCE = timedelta(hours=2)  # the others wait while the leader saves or calibrates
_rank, _size = 0, 1


def size() -> int:
    return _size


def size_on_this_machine() -> int:
    return 1 if _size == 1 else int(os.environ["LOCAL_WORLD_SIZE"])


def leads() -> bool:
    """Whether this process is the one that writes and reports."""
    return _rank == 0


@contextmanager
def assembled() -> Iterator[None]:
    """Joins the other processes, if torchrun started any. Each of them must enter."""
    global _rank, _size
    if _size > 1 or int(os.environ.get("WORLD_SIZE", 1)) == 1 or not distributed.is_torchelastic_launched():
        yield
        return
    if not distributed.is_initialized():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=_PATIENCE)
        atexit.register(distributed.destroy_process_group)
    _rank, _size, level = distributed.get_rank(), distributed.get_world_size(), logger.level
    logger.setLevel(level if leads() else logging.ERROR)
    try:
        yield
    finally:
        _rank, _size = 0, 1
        logger.setLevel(level)


def share(count: int) -> slice:
    """This member's part of `count` things."""
    return slice(count * _rank // _size, count * (_rank + 1) // _size)


def gathered(mine: Result) -> list[Result]:
    """Each member's value, in order."""
    if _size == 1:
        return [mine]
    everyone: list[Any] = [None] * _size
    distributed.all_gather_object(everyone, mine)
    return everyone


@contextmanager
def in_agreement() -> Iterator[None]:
    """For work that may be refused on one member only, as for lack of memory. Then all raise that refusal."""
    try:
        yield
    except KGError as refusal:
        gathered(refusal)
        raise
    refusals: list[KGError | None] = gathered(None)
    if first := next(filter(None, refusals), None):
        raise first


def by_leader(action: Callable[[], Result]) -> Result:
    """Runs on the leader while the others wait, so none reads what it is writing. All get the result, or the error."""
    gathered(None)
    with in_agreement():
        result = action() if leads() else None
    return cast(Result, gathered(result)[0])


def summed(value: float) -> float:
    if _size == 1:
        return value
    total = torch.tensor(value, dtype=torch.float64)
    distributed.all_reduce(total)
    return total.item()


def anyone(flag: bool) -> bool:
    """For decisions by the clock, which every member must take alike."""
    return summed(flag) > 0


class _Joined(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, mine: torch.Tensor, count: int) -> torch.Tensor:
        whole = mine.new_zeros(count, *mine.shape[1:])
        whole[share(count)] = mine
        distributed.all_reduce(whole)
        return whole

    @staticmethod
    def backward(ctx: Any, grad_whole: torch.Tensor) -> tuple[torch.Tensor, None]:
        total = grad_whole.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total[share(len(total))], None


def joined(mine: torch.Tensor, count: int) -> torch.Tensor:
    """All `count` rows, from each member's share of them. Gradients flow back to the member that made a row."""
    return mine if _size == 1 else _Joined.apply(mine, count)


def sum_gradients(parameters: Sequence[torch.Tensor]) -> None:
    if _size == 1:
        return
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    if dense := [gradient for gradient in gradients if not gradient.is_sparse]:
        flat = torch.cat([gradient.flatten() for gradient in dense])
        distributed.all_reduce(flat)
        for gradient, total in zip(dense, flat.split([gradient.numel() for gradient in dense]), strict=True):
            gradient.copy_(total.view_as(gradient))
    for parameter in parameters:
        if parameter.grad is not None and parameter.grad.is_sparse:
            rows = parameter.grad.cpu()  # only gloo sums sparse tensors
            distributed.all_reduce(rows)
            parameter.grad = rows.to(parameter.device)


def copy_from_leader(tensors: Iterator[torch.Tensor]) -> None:
    for tensor in tensors if _size > 1 else ():
        distributed.broadcast(tensor, 0)
