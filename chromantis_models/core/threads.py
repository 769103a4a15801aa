"""Work in several threads. Arrays, tables and git spend their time outside Python's interpreter lock."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_THREADS = 8  # more only queue for that lock


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], most: int = MOST_THREADS) -> Iterator[Result]:
    """Results in the items' order. The items are made in the calling thread, while the first are worked on."""
    pool = ThreadPoolExecutor(min(most, os.cpu_count() or 1))
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)
