"""Progress of long work, shown on stderr so that it stays out of a notebook's results."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str | None, total: int | None = None) -> tqdm:
    """A progress bar that appears only if the work takes more than two seconds. No label, no bar."""
    return tqdm(
        items,
        desc=label,
        total=total,
        delay=2,
        mininterval=1,
        leave=False,
        **({} if label else {"disable": True}),
    )
