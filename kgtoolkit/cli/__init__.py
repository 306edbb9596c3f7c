"""The `kgtoolkit` command. Its modules only parse and print, and import the library once a command runs."""

import errno
import re
from typing import Any

import click

from kgtoolkit import __version__
from kgtoolkit.cli import answers, data, demo, evaluation, experiments, reporting, training
from kgtoolkit.errors import KGError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KGError as error:
            from kgtoolkit.notices import printable

            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from error
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            raise click.ClickException(f"Cannot write the output: {error.strerror}.") from error
        except (MemoryError, RuntimeError) as error:
            # torch reports a failed allocation as a RuntimeError.
            if not isinstance(error, MemoryError) and not re.search("out of memory|allocate memory", str(error)):
                raise
            raise click.ClickException("Out of memory. Lower batch_size or dim, or close other programs.") from error

    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of use, not of the alphabet."""
        return list(self.commands)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    commands=[
        demo.demo,
        data.inspect,
        data.split,
        training.train,
        training.recipe,
        evaluation.evaluate,
        evaluation.calibrate,
        answers.predict,
        answers.score,
        answers.explain,
        answers.discover,
        answers.rules,
        reporting.report,
        answers.export,
        evaluation.compare,
        experiments.tune,
        experiments.study,
    ],
)
@click.version_option(__version__, prog_name="kgtoolkit")
def main() -> None:
    """Find the facts missing from a knowledge graph, and see why.

    Start with `kgtoolkit demo`, or with `kgtoolkit train edges.csv --out runs/mine`.
    """
