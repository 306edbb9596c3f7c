"""Where a command computes: its device, its threads, and its fellows under torchrun."""

import os
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from functools import wraps
from io import BytesIO, TextIOWrapper
from typing import Any

import click

import kgtoolkit as kg
from kgtoolkit.cli.options import together


def _use_threads(context: click.Context, parameter: click.Parameter, threads: int | None) -> None:
    if threads:
        os.environ["OMP_NUM_THREADS"] = str(threads)  # for numpy and pyarrow, which have yet to load
        import torch

        torch.set_num_threads(threads)


threads_option = click.option(
    "--threads",
    type=click.IntRange(1, 1024),
    metavar="N",
    callback=_use_threads,
    expose_value=False,
    help="How many CPU threads to use.  [default: one for each core]",
)
compute_options = together(
    click.option("--device", default="cpu", show_default=True, help="Or cuda, or one GPU as in cuda:1."),
    threads_option,
)


def opens_run(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes the opened `run`, in place of the folder of `run_argument`."""

    @compute_options
    @wraps(command)
    def with_run(*, folder: str, device: str, **options: Any) -> Any:
        return command(run=kg.load_run(folder, device=device), **options)

    return with_run


def as_team(command: Callable[..., Any]) -> Callable[..., Any]:
    """Under torchrun the processes share the work, and the first one prints."""

    @wraps(command)
    def in_team(**options: Any) -> Any:
        from kgtoolkit import team

        with team.assembled(), nullcontext() if team.leads() else redirect_stdout(TextIOWrapper(BytesIO(), "utf-8")):
            return command(**options)

    return in_team
