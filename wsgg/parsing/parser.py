"""Parses captions in batches, on every core."""

import concurrent.futures
import functools
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

from wsgg.data.scene_graphs import TextGraph, join_node, plain
from wsgg.parsing import cleaning, english, language
from wsgg.utils import limits, runtime
from wsgg.utils.errors import UserError
from wsgg.utils.threads import map_ahead

Parsed = dict[str, list[dict[str, Any]]]  # sng_parser's entities and relations
_BATCH = 12_000  # characters: about 250 captions, where spaCy is fastest


class Parser:
    """Turns captions into text graphs.

    For several `workers` (None is one for each core), use it in a `with`, which starts them.
    Outside one it parses in this process, and can be pickled.
    """

    def __init__(self, model: str | None = None, mended: bool = True, workers: int | None = 1):
        self.model, self.mended = language.chosen(model), mended
        self._workers = workers or min(_cores(), 32)
        self._pool: concurrent.futures.Executor | None = None

    def __enter__(self) -> Self:
        if self._workers > 1:
            self._pool = concurrent.futures.ProcessPoolExecutor(
                self._workers, multiprocessing.get_context("spawn"), _follow_parent
            )
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def parse(self, captions: Sequence[str]) -> list[TextGraph]:
        """A text graph for each caption."""
        if not self._pool or not captions:
            return _parse(self.model, self.mended, captions)
        try:
            return self._pool.submit(_parse, self.model, self.mended, captions).result()
        except concurrent.futures.BrokenExecutor as error:
            raise UserError("a parsing process was killed; try fewer --workers") from error

    def stream[T](
        self, items: Iterable[T], captions: Callable[[T], Sequence[str]]
    ) -> Iterator[tuple[T, list[TextGraph]]]:
        """Each item with the graphs of its `captions`, in order."""

        def parse(batch: list[T]) -> list[tuple[T, list[TextGraph]]]:
            graphs = iter(self.parse([text for item in batch for text in captions(item)]))
            return [(item, list(itertools.islice(graphs, len(captions(item))))) for item in batch]

        batches = _batches(items, lambda item: 10 + sum(map(len, captions(item))))
        if not self._pool:
            return itertools.chain.from_iterable(map(parse, batches))
        ahead = 2 * self._workers
        return itertools.chain.from_iterable(map_ahead(parse, batches, ahead, ahead))


def _batches[T](items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= _BATCH:
            yield batch
            batch, total = [], 0
    yield batch


def _parse(model: str, mended: bool, captions: Sequence[str]) -> list[TextGraph]:
    if not captions:
        return []
    nlp, parse = (_mended if mended else _unmended)(model)
    texts = (caption[: limits.CAPTION].encode(errors="replace").decode() for caption in captions)
    given = map(_in_english if mended else _as_the_original, texts)
    return [
        english.NotEnglish() if is_foreign else _text_graph(parse(doc))
        for doc, is_foreign in nlp.pipe(given, as_tuples=True, batch_size=256)
    ]


@functools.cache
def _mended(model: str) -> tuple[Any, Callable[[Any], Parsed]]:
    from wsgg.parsing.mended import MendedBackend

    backend = MendedBackend(model)
    return backend.nlp, backend.parse_tagged


@functools.cache
def _unmended(model: str) -> tuple[Any, Callable[[Any], Parsed]]:
    import sng_parser

    # A backend runs its own model on one caption at a time. This one is handed finished documents.
    backend = sng_parser.Parser("spacy", model="blank:en")
    backend.unwrapped.nlp = lambda doc: doc
    return language.load_english(model, ["ner", "senter"]), backend.parse


def _in_english(caption: str) -> tuple[str, bool]:
    """The text to tag, and whether the caption is in another language."""
    return ("", True) if english.is_foreign(caption) else (cleaning.clean(caption), False)


def _as_the_original(caption: str) -> tuple[str, bool]:
    return caption.lower().strip().replace("\n", "").removesuffix(".") + ".", False


def _text_graph(parsed: Parsed) -> TextGraph:
    nodes = {
        number: join_node(
            entity["head"],
            (each["span"] for each in entity["modifiers"] if each["dep"] not in ("det", "nummod")),
        )
        for number, entity in enumerate(parsed["entities"])
        if plain(entity["head"])
    }
    places = {number: place for place, number in enumerate(nodes)}
    edges = [
        (places[each["subject"]], plain(each["relation"]), places[each["object"]])
        for each in parsed["relations"]
        if each["subject"] in places and each["object"] in places and plain(each["relation"])
    ]
    return TextGraph(list(nodes.values()), edges[: limits.EDGES])


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _follow_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and ends with it however that ends."""

    def wait() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    runtime.without_pytorch()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
