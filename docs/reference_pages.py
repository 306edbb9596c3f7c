"""Writes the pages that follow from the code: commands.md, library.md and defaults.md.

python docs/reference_pages.py
"""

import inspect
import json
from pathlib import Path

import click

import kgtoolkit as kg
from kgtoolkit.cli import main
from kgtoolkit.models import MODELS, register

HERE = Path(__file__).parent
NOTE = "`python docs/reference_pages.py` writes this page from the code."


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def command_section(name, command, shared):
    context = click.Context(command, info_name=name)
    usage = " ".join(["kgtoolkit", name, *command.collect_usage_pieces(context)])
    records = option_records(command)
    own = [record for record in records if record not in shared]
    also = ", ".join(f"`{option.split()[0]}`" for option, text in records if (option, text) in shared)
    parts = f"## {name}", f"`{usage}`", inspect.cleandoc(command.help), own and option_table(own)
    return "\n\n".join(filter(None, (*parts, also and f"[Shared options](#shared-options): {also}.")))


def option_records(command):
    context = click.Context(command)
    return [option.get_help_record(context) for option in command.params if isinstance(option, click.Option)]


def option_table(records):
    return table(["Option", "Meaning"], [(f"`{option}`", " ".join(text.split())) for option, text in records])


def commands():
    records = [record for command in main.commands.values() for record in option_records(command)]
    shared = [record for record in dict.fromkeys(records) if records.count(record) > 2]
    intro = (
        f"{NOTE} Results go to standard output, and progress to standard error. DATA is a file of triples, a folder of"
        " splits or a catalogue name. `recipe NAME` takes `--out` and the training options of `train`."
    )
    sections = [command_section(name, command, shared) for name, command in main.commands.items()]
    return ["# Commands", intro, *sections, "## Shared options", option_table(shared)]


def call_section(name, function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for key, each in signature.parameters.items() if key != "self"]
    call = name + str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return f"### {name}\n\n`{call}`\n\n{inspect.getdoc(function) or ''}".rstrip()


def public_methods(kind):
    """A run's documented ones, and the other classes' conversions."""
    documented = [key for key, member in vars(kind).items() if inspect.isfunction(member) and member.__doc__]
    wanted = documented if kind is kg.Run else [key for key in vars(kind) if key.startswith(("to_", "from_"))]
    return [key for key in wanted if not key.startswith("_") and key != "from_ids"]


def library():
    exported = {name: getattr(kg, name) for name in sorted(kg.__all__)}
    sections = ["# Library", f"{NOTE} It assumes `import kgtoolkit as kg`.", "## Functions"]
    sections += [call_section(f"kg.{name}", value) for name, value in exported.items() if inspect.isfunction(value)]
    sections.append(call_section("kg.models.register", register))
    for name, kind in exported.items():
        if inspect.isclass(kind):
            sections += [f"## {name}", inspect.getdoc(kind)]
            sections += [call_section(f"{name}.{key}", getattr(kind, key)) for key in public_methods(kind)]
    return sections


def defaults():
    families = {}
    for name, kind in MODELS.items():
        if kind.__module__.startswith("kgtoolkit."):
            settings = kind.settings_type().to_dict()
            marks = {"layers": "Encoders", "l2": "Decoders alone", "hops": "Subgraph models"}
            family = next((title for key, title in marks.items() if key in settings), "Path models")
            families.setdefault(family, {})[name] = settings
    sections = ["# Defaults", f"{NOTE} [Settings](settings.md) says what they mean."]
    for family, models in families.items():
        keys = dict.fromkeys(key for settings in models.values() for key in settings)
        rows = [[key, *(shown(own.get(key, "")) for own in models.values())] for key in keys]
        sections += [f"## {family}", table(["", *models], rows)]
    return [*sections, *suited_defaults(families["Encoders"])]


def suited_defaults(encoders):
    users = {}
    for name in encoders:
        kind = MODELS[name].settings_type
        cases = {f"`decoder={decoder}`": values for decoder, values in kind.with_decoder.items()}
        for case, values in ({"A [large graph](scale.md#mini-batches)": kind.on_a_large_graph} | cases).items():
            if values:
                users.setdefault((case, " ".join(f"{key}={shown(value)}" for key, value in values.items())), []).append(
                    name
                )
    rows = [[", ".join(names), case, f"`{values}`"] for (case, values), names in users.items()]
    note = "These replace the values above, and a decoder's come before a large graph's. What you set comes first."
    return ["## Defaults that follow the decoder or the graph", note, table(["Models", "With", "Defaults"], rows)]


def shown(value):
    return json.dumps(value).strip('"')


def pages():
    return {HERE / f"{page.__name__}.md": "\n\n".join(page()) + "\n" for page in (commands, library, defaults)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
