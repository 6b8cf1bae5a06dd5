"""The kinds of analysis. To add one, subclass `Kind` and list it here."""

from collections.abc import Callable
from typing import Any

from amrjax.batch.kinds.antibiogram import AntibiogramKind
from amrjax.batch.kinds.base import Counts, Kind, Shared
from amrjax.batch.kinds.mdr import MdrKind
from amrjax.batch.kinds.wisca import WiscaKind

KINDS: dict[str, Callable[[dict[str, Any], Shared], Kind]] = {
    WiscaKind.key: WiscaKind,
    AntibiogramKind.key: AntibiogramKind,
    MdrKind.key: MdrKind,
}

__all__ = ["KINDS", "Counts", "Kind", "Shared"]
