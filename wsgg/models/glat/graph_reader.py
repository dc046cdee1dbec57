"""The graphs that GLAT learns from and is measured on, as words."""

import collections
from collections.abc import Iterable, Iterator

from wsgg.data import graph_lines
from wsgg.data.names import Key
from wsgg.data.reader import RecordReader
from wsgg.data.scene_graphs import TextGraph, normalize, split_node
from wsgg.models.glat.node_graphs import NodeWords
from wsgg.protos.reader_pb2 import Reader as ReaderOptions
from wsgg.protos.reader_pb2 import SceneGraphReader
from wsgg.sources import formats
from wsgg.utils import files, limits, progress
from wsgg.utils.errors import UserError

MASK = "[mask]"
_SPLITS = {"train_reader": "train", "eval_reader": "val", "test_reader": "test"}


def read(options: ReaderOptions, name: str) -> Iterator[tuple[int, str, TextGraph]]:
    """A reader's graphs that aren't empty: its image's position, its place for messages, and it."""
    if options.HasField("scene_graph_reader"):
        lines = _lines(options.scene_graph_reader, name)
        graphs = _by_image(progress.counted(lines, unit="graphs read"))
    else:
        reader = RecordReader(options.caption_graph_reader, name)
        records = progress.counted(reader, len(reader))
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


def _lines(options: SceneGraphReader, name: str) -> Iterator[graph_lines.Graph]:
    """Those of the reader's split. A line without one is for training, unless no line has one."""
    if not options.input_pattern:
        raise UserError(f"config: {name} has no input_pattern")
    paths = files.match(options.input_pattern)
    split = graph_lines.split_name(options.split, f"config: {name}") or _SPLITS[name]

    def lines() -> Iterator[graph_lines.Graph]:
        return (line for path in paths for line in formats.graphs(path))

    wanted = {"", "train"} if split == "train" else {split}
    if name != "train_reader":
        present = {line.split for line in lines()}
        # Files with nothing else in them were named for this: a val.jsonl to test on.
        if not options.split and present in ({""}, {"val"}):
            wanted = present
        if not present & wanted:
            others = " and ".join(sorted({each or "train" for each in present})) or "none"
            raise UserError(
                f"config: {name} has no {split} line in {paths[0]}, only {others}; "
                "scene_graph_reader's split can name another"
            )
    return (line for line in lines() if line.split in wanted)


def _by_image(lines: Iterable[graph_lines.Graph]) -> Iterator[tuple[int, str, TextGraph]]:
    """The captions of one image, which `parse` writes a line each, share the first's position."""
    firsts: dict[Key, int] = {}
    for position, line in enumerate(lines):
        image = (
            firsts.setdefault(line.key, position) if "caption_index" in line.fields else position
        )
        yield image, line.where, line.text_graph()
