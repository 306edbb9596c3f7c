"""Runs studies, and writes benchmarks/results/study-NAME.json.

python benchmarks/study.py mines-ablation mines-patterns --keep runs/studies
"""

import json
import shlex

import click
import torch
from measuring import hardware, write_result

import kgtoolkit as kg
from kgtoolkit.cli.experiments import only_option, seeds_option, settings_option


def command(name, settings, seeds, only):
    words = ["python", "benchmarks/study.py", name, "--keep", "runs/studies"]
    for key, value in settings.items():
        words += ["--set", f"{key}={value}"]
    for key, values in only.items():
        words += ["--only", f"{key}={','.join(values)}"]
    return shlex.join(words + (["--seeds", ",".join(map(str, seeds))] if seeds else []))


@click.command()
@click.argument("names", nargs=-1, required=True)
@click.option("--keep", required=True, metavar="FOLDER", help="Keep the runs here, and reuse those that it holds.")
@settings_option
@seeds_option
@only_option
def main(names, keep, settings, seeds, only):
    for name in names:
        result = kg.study(name, keep, seeds=seeds, only=only, **settings)
        record = {
            "study": result.name,
            "description": result.design.description,
            "command": command(name, settings, seeds, only),
            "hardware": hardware(),
            "threads": torch.get_num_threads(),
            "version": kg.__version__,
            **result.design.evaluation,
            "metrics": result.design.metrics,
            "summary": json.loads(result.summary.to_json(orient="records")),
            "runs": json.loads(result.runs.to_json(orient="records")),
        }
        write_result(f"study-{result.name}", record)
        print(result.table.to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
