"""The benchmark data sets: found under KGTOOLKIT_DATA or downloaded, and verified on every load."""

import os
import tomllib
from dataclasses import replace
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from platformdirs import user_cache_path

from kgtoolkit.errors import KGError
from kgtoolkit.files import bundled
from kgtoolkit.graph import COLUMNS
from kgtoolkit.io.folders import INFERENCE, Source, read_folder
from kgtoolkit.notices import notify

HOST = "https://raw.githubusercontent.com"


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    credit: str
    repository: str
    commit: str
    folder: str
    fingerprint: str
    inference: str | None = None
    columns: tuple[str, ...] = tuple(COLUMNS)
    splits: tuple[str, ...] = ("train", "valid", "test")


@cache
def entries() -> dict[str, Entry]:
    return msgspec.convert(tomllib.loads((bundled("datasets") / "catalogue.toml").read_text("utf-8")), dict[str, Entry])


def fingerprint(source: Source) -> str:
    """SHA-256 of the sorted lines `split TAB head TAB relation TAB tail`, so the order of rows does not count."""
    frames = source.frames | {f"{INFERENCE}/{split}": frame for split, frame in source.inference.items()}
    digest = sha256()
    for split, frame in sorted(frames.items()):
        lines = f"{split}\t" + frame["head"] + "\t" + frame["relation"] + "\t" + frame["tail"] + "\n"
        digest.update("".join(sorted(lines.tolist())).encode())
    return digest.hexdigest()


def read_entry(name: str) -> Source:
    entry = entries()[name]
    local = os.environ.get("KGTOOLKIT_DATA")
    if local and (folder := Path(local).expanduser() / name).is_dir():
        return _verified(name, entry, folder, f"{folder}. To use it all the same, give that path in place of the name")
    folder = Path(os.environ.get("KGTOOLKIT_CACHE") or user_cache_path("kgtoolkit")).expanduser() / "datasets" / name
    if not folder.is_dir():
        _download(name, entry, folder)
    return _verified(name, entry, folder, f"{folder}. Remove that folder to download it again")


def read_as_published(entry: Entry, folder: Path) -> Source:
    return read_folder(folder, columns=[entry.columns.index(column) + 1 for column in COLUMNS], header=False)


def _verified(name: str, entry: Entry, folder: Path, where: str) -> Source:
    differs = KGError(f"The published {name} differs from the triples in {where}.")
    try:
        source = read_as_published(entry, folder)
    except KGError as error:  # such as a file that was cut short, for which advice on columns would mislead
        raise differs from error
    if fingerprint(source) != entry.fingerprint:
        raise differs
    return replace(source, name=name, how=f"verified as published by {entry.credit}")


def _download(name: str, entry: Entry, folder: Path) -> None:
    """The folder appears only once all of it is verified."""
    import pooch

    base = f"{os.environ.get('KGTOOLKIT_MIRROR', HOST).rstrip('/')}/{entry.repository}/{entry.commit}"
    notify(f"Downloading {name} from {base} to {folder}.")
    download = pooch.HTTPDownloader(timeout=30)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
            copy = Path(scratch) / name
            for remote, target in ((entry.folder, copy), (entry.inference, copy / INFERENCE)):
                for split in entry.splits if remote else ():
                    target.mkdir(exist_ok=True)
                    download(f"{base}/{remote}/{split}.txt", target / f"{split}.txt", None)
            _verified(name, entry, copy, f"the download from {base}. Nothing was kept")
            copy.rename(folder)
    except OSError as error:
        if folder.is_dir():  # another process was quicker
            return
        raise KGError(
            f"Cannot download {name}: {error}. To work offline, point KGTOOLKIT_DATA at a folder that holds {name}/."
        ) from error
