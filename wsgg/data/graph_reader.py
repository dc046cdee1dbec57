"""The graphs that GLAT learns from and is measured on, as words."""

import collections
from collections.abc import Iterator

from wsgg import files, limits, progress
from wsgg.data import graph_lines
from wsgg.data.node_graphs import NodeWords
from wsgg.data.scene_graphs import TextGraph, split_node
from wsgg.data.vocabulary import normalize
from wsgg.errors import UserError
from wsgg.protos.reader_pb2 import Reader as ReaderOptions

MASK = "[mask]"
_SPLITS = {"train_reader": "train", "eval_reader": "val", "test_reader": "test"}


def read(options: ReaderOptions, name: str) -> Iterator[tuple[int, str, TextGraph]]:
    """Each graph that isn't empty, after its image's position and its place for messages."""
    if options.HasField("scene_graph_reader"):
        lines = progress.counted(_lines(options, name), unit="graphs read")
        graphs = ((n, line.where, line.text_graph()) for n, line in enumerate(lines))
    else:
        from wsgg.data.reader import Reader  # Late, as it imports TensorFlow.

        reader = Reader(options.caption_graph_reader, name)
        records = progress.counted(map(reader.record, range(len(reader))), len(reader))
        graphs = ((n, r.name, graph) for n, r in enumerate(records) for graph in r.text_graphs())
    return (each for each in graphs if each[2].nodes)


def count_words(options: ReaderOptions, minimum_frequency: int) -> NodeWords:
    """The training graphs' words, most frequent first."""
    counts: list[collections.Counter[str]] = [collections.Counter(), collections.Counter()]
    for _, _, graph in read(options, "train_reader"):
        counts[0].update(normalize(split_node(node)[0]) for node in graph.nodes)
        counts[1].update(normalize(predicate) for _, predicate, _ in graph.edges)
    entities, predicates = (
        [
            word
            for word, n in kind.most_common()
            if n >= minimum_frequency and word not in ("", MASK)
        ]
        for kind in counts
    )
    if not (entities and predicates):
        raise UserError(
            f"config: train_reader has no relation whose words are seen {minimum_frequency} times"
        )
    if (size := len(entities) + len(predicates)) > limits.WORDS:
        raise UserError(f"config: train_reader has {size} words; the limit is {limits.WORDS}")
    return NodeWords.of(entities, predicates)


def _lines(options: ReaderOptions, name: str) -> Iterator[graph_lines.Graph]:
    """Where lines say their split, training reads no others, and the others don't read its own."""
    if not options.scene_graph_reader.input_pattern:
        raise UserError(f"config: {name} has no input_pattern")
    paths = files.match(options.scene_graph_reader.input_pattern)

    def lines() -> Iterator[graph_lines.Graph]:
        return (line for path in paths for line in graph_lines.read(path))

    wanted = {"", "train"}
    if name != "train_reader":
        present = {line.split for line in lines()}
        wanted = present & {_SPLITS[name]} or present - {"train"} or present
    return (line for line in lines() if line.split in wanted)
