"""Checkpoints of a directory, kept in a shadow git repository.

A hook imports this package before every edit. Modules on the path of `Store.snapshot` therefore
import nothing slow (`re`, `json`, `typing`, `pathlib`, `subprocess`), and the rest load on use.
"""

from __future__ import annotations

from checkpoints.store.errors import StoreError
from checkpoints.store.exclusions import Exclusions
from checkpoints.store.snapshots import Snapshot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from checkpoints.store.store import Store

__all__ = ["Exclusions", "Snapshot", "Store", "StoreError"]


def __getattr__(name: str) -> type[Store]:
    """A hook that hands its checkpoint to `ddl run` never loads the store itself."""
    if name != "Store":
        raise AttributeError(name)
    from checkpoints.store.store import Store

    return Store
