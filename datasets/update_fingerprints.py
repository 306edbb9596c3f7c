"""Writes the fingerprints in catalogue.toml anew, from trusted copies of the data sets under KGTOOLKIT_DATA."""

import os
from pathlib import Path

from kgtoolkit.io import catalogue

if __name__ == "__main__":
    path = Path(__file__).with_name("catalogue.toml")
    text = path.read_text("utf-8")
    for name, entry in catalogue.entries().items():
        source = catalogue.read_as_published(entry, Path(os.environ["KGTOOLKIT_DATA"]) / name)
        before, section, after = text.partition(f"[{name}]")
        old, new = (f'fingerprint = "{value}"' for value in (entry.fingerprint, catalogue.fingerprint(source)))
        text = before + section + after.replace(old, new, 1)
    path.write_text(text, "utf-8")
