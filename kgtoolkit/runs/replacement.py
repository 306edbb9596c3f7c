"""Replacing several entries of a folder as one, so that a kill at any moment leaves all the old or all the new.

The new entries are written in a draft. One rename makes them count, and then they are moved into place one by one.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

DRAFT, _ACCEPTED = ".kgtoolkit-draft", ".kgtoolkit-accepted"


@dataclass(frozen=True)
class Replacement:
    """Only `current` may be called without the folder's lock."""

    folder: Path

    @property
    def draft(self) -> Path:
        return self.folder / DRAFT

    def current(self, name: str) -> Path:
        """Where the entry that counts is, even if a replacement was cut short."""
        accepted = self.folder / _ACCEPTED / name
        return accepted if accepted.exists() else self.folder / name

    def accept(self) -> None:
        self.draft.rename(self.folder / _ACCEPTED)
        self.settle()

    def settle(self) -> None:
        """Completes a replacement that was accepted, and drops a draft that was not."""
        shutil.rmtree(self.draft, ignore_errors=True)
        if not (accepted := self.folder / _ACCEPTED).is_dir() or accepted.is_symlink():
            return
        self.draft.mkdir()  # takes the old entries, since deleting them is slow
        for new in sorted(accepted.iterdir()):
            if (old := self.folder / new.name).exists():
                old.rename(self.draft / new.name)
            new.rename(old)
        accepted.rmdir()
        shutil.rmtree(self.draft, ignore_errors=True)
