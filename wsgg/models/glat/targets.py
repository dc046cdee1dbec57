"""The graphs of GLAT's readers as word ids, with each node's target and its weight."""

import zlib
from typing import TYPE_CHECKING

import numpy as np

from wsgg import config
from wsgg.models.glat import graph_reader, perceived
from wsgg.models.glat.node_graphs import TARGET, NodeGraphs
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.utils.errors import UserError

if TYPE_CHECKING:
    from wsgg.models.glat.model import GlatModel


def holds_out(pipeline: Pipeline) -> bool:
    """Whether validation takes a share of train_reader's images."""
    return (
        not pipeline.HasField("eval_reader") and config.model_options(pipeline).validation_share > 0
    )


def load(model: GlatModel, name: str) -> NodeGraphs:
    """The graphs of the reader of this name: as they are given, or for fine-tuning as perceived."""
    pipeline, words, options = model.pipeline, model.vocabulary, model.options
    divided = holds_out(pipeline) and name != "test_reader"
    source = "train_reader" if divided else name
    if options.HasField("fine_tune"):
        graphs = perceived.graphs(options.fine_tune, config.reader(pipeline, source), source, words)
    else:
        read = graph_reader.read(getattr(pipeline, source), source)
        graphs = ((image, words.encode(graph, where)) for image, where, graph in read)

    def is_wanted(image: int) -> bool:
        is_held_out = zlib.crc32(b"%d" % image) < options.validation_share * 2**32
        return not divided or is_held_out == (name == "eval_reader")

    loaded = NodeGraphs(graph for image, graph in graphs if is_wanted(image))
    if not (loaded.nodes[:, TARGET].any() or (divided and name == "eval_reader")):
        raise UserError(f"config: {source} gives no node a target among GLAT's words")
    return loaded


def word_weights(graphs: NodeGraphs, model: GlatModel) -> np.ndarray:
    """By target id: 1 for entities, and for predicates more the rarer they are, 1 on average."""
    words = model.vocabulary
    weights = np.ones(len(words.words))
    weights[0] = 0
    counts = np.bincount(graphs.nodes[:, TARGET], minlength=len(weights))[words.first_predicate :]
    rarity = np.maximum(counts, 1.0) ** -model.options.balance
    mean = max(float(counts @ rarity), 1e-9) / max(int(counts.sum()), 1)
    weights[words.first_predicate :] = rarity / mean
    return weights
