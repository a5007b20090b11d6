"""Remember which saved state each memory came from, so that saving it cannot undo another writer's work."""

from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from assocmem.errors import StaleMemoryError
from assocmem.store.manifest import Manifest


class _Contact(NamedTuple):
    fingerprint: str
    was_loaded: bool


_CONTACTS: WeakKeyDictionary[object, dict[Path, _Contact]] = WeakKeyDictionary()


def record(memory: object, folder: Path, manifest: Manifest, *, is_load: bool = False) -> None:
    """Note that `memory` was loaded from `folder`, or saved to it."""
    contacts, place = _CONTACTS.setdefault(memory, {}), folder.resolve()
    was_loaded = is_load or (place in contacts and contacts[place].was_loaded)
    contacts[place] = _Contact(manifest.fingerprint, was_loaded)


def check_not_stale(memory: object, folder: Path, saved: Manifest | None, new: Manifest) -> None:
    """Refuse an update that was made to an older state than the saved one.

    A memory that never came from this folder is no update but a replacement, and so is the same one again.
    """
    last = _CONTACTS.get(memory, {}).get(folder.resolve())
    if last is None or saved is None or saved.fingerprint in (last.fingerprint, new.fingerprint):
        return
    if last.was_loaded or new.fingerprint != last.fingerprint:
        raise StaleMemoryError(
            f"{folder}: another writer has changed this memory since it was last loaded or saved here, and "
            "saving would undo that; make the change within assocmem.edit, save under another name, or pass "
            "overwrite=True"
        )
