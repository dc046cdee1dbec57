"""Scores any system's scene graphs against captions, or against graphs without boxes."""

import itertools
from collections.abc import Iterable, Iterator, Mapping

from wsgg.data.graph_lines import Graph
from wsgg.data.names import Key
from wsgg.data.scene_graphs import TextGraph
from wsgg.metrics import caption_recall
from wsgg.metrics.caption_recall import CaptionRecall
from wsgg.metrics.recall import Words, text_triples
from wsgg.parsing import english, inflection
from wsgg.parsing.parser import Parser
from wsgg.sources.image import Image, joined
from wsgg.utils.errors import UserError

_COUNTED = 100_000  # training rows, for the frequencies


def score(
    predictions: Iterable[Graph],
    truths: Mapping[Key, Image],
    matches: Mapping[Key, Key],
    training: Iterable[Image],
    parser: Parser,
) -> dict[str, dict[str, float]]:
    """The figures of the "predictions" and, if there is `training` data, of its "frequency".

    All words are compared in their natural forms, so "dogs catch" is "dog catching".
    """
    sample = [text for image in truths.values() for text in image.captions][: english.SAMPLE]
    english.check(sample, parser.parse(sample))
    told = dict(zip(truths, _graphs(truths.values(), parser), strict=True))
    own, waiting = CaptionRecall(), dict(told)
    for graph in predictions:
        if (key := matches.get(graph.key)) in waiting:
            own.add(waiting.pop(key), _scored(graph))
    if len(waiting) == len(told):
        example = next(iter(truths)).name
        raise UserError(f"no prediction has an annotated image's id or file, such as {example}")
    for graphs in waiting.values():
        own.add(graphs, [])
    if not own.recalls:
        raise UserError("no caption or annotation has a relation, so there is nothing to recall")

    rows: dict[str, list[Image]] = {}
    for image in itertools.islice(training, _COUNTED):
        rows.setdefault(image.key.id, []).append(image)
    answer = caption_recall.commonest(_graphs(map(joined, rows.values()), parser))
    frequency = CaptionRecall()
    for graphs in told.values() if answer else ():
        frequency.add(graphs, ((words, 1.0) for words in answer))
    systems = {"predictions": own.result(), "frequency": frequency.result()}
    return {name: metrics for name, metrics in systems.items() if metrics}


def _graphs(images: Iterable[Image], parser: Parser) -> Iterator[list[TextGraph]]:
    tidy = inflection.Inflections(tidy=True)
    for image, parsed in parser.stream(images, lambda image: image.captions):
        yield list(map(tidy.apply, parsed or image.graphs))


def _scored(graph: Graph) -> list[tuple[Words, float]]:
    scores = [1.0 if each.get("score") is None else each["score"] for each in graph.relations]
    triples = (
        (inflection.singular(s), inflection.natural(p), inflection.singular(o))
        for s, p, o in text_triples(graph.text_graph())
    )
    ranked = sorted(zip(triples, scores, strict=True), key=lambda each: -each[1])
    return [(words, max(score, 0)) for words, score in ranked]
