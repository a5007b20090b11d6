"""The `--scheduler` option."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from distributed import Client

Scheduler = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, as in tcp://host:8786."),
]


@contextmanager
def cluster_client(address: str | None) -> Iterator[Client | None]:
    """Yield a client of the scheduler, or None if the work is to stay in this process."""
    if address is None:
        yield None
        return

    from assocmem.dask import connect

    with connect(address) as client:
        yield client
