"""Work done ahead of its consumer, in threads."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor


def map_ahead[In, Out](
    function: Callable[[In], Out], items: Iterable[In], depth: int, threads: int
) -> Iterator[Out]:
    """`map`, in order, up to `depth` results ahead. An error is raised in its result's place."""
    pool = ThreadPoolExecutor(threads)
    try:
        futures = (pool.submit(function, item) for item in items)
        ahead = collections.deque(itertools.islice(futures, depth))
        while ahead:
            ahead.extend(itertools.islice(futures, 1))
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def finish(work: Iterable[object]) -> None:
    """Runs a generator to its end, for its effects."""
    collections.deque(work, maxlen=0)
