"""A generator's output as graphs to fine-tune GLAT on, with what each node should have been."""

import copy
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.data.reader import RecordReader
from wsgg.data.records import Record
from wsgg.data.scene_graphs import BoxedTriples, split_node
from wsgg.metrics.recall import IOU_THRESHOLD
from wsgg.models import experiment, registry
from wsgg.models.base.grounder import Grounder
from wsgg.models.base.model import compiled
from wsgg.models.glat.decoder import Perception
from wsgg.models.glat.node_graphs import OBJECT, SUBJECT, TARGET, NodeWords
from wsgg.protos.glat_pb2 import FineTune
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.utils import progress
from wsgg.utils.boxes import pairwise_iou


def graphs(
    options: FineTune, records: CaptionGraphReader, name: str, words: NodeWords
) -> Iterator[tuple[int, np.ndarray]]:
    """Each image's position and graph, if any of its nodes has a target."""
    model = experiment.load(None, options.perception_dir, kind=registry.GENERATOR).trained_model()
    decoder = model.decoder()
    settings = copy.deepcopy(model.reader_options)  # The records are read as the generator does.
    settings.input_pattern[:] = records.input_pattern
    reader = RecordReader(settings, name)
    perceive, ground = Perception(decoder, words), Grounder(model, settings.max_n_proposal)

    @compiled(input_signature=[decoder.model.batch_spec().proposals])
    def decode(proposals: Proposals) -> tuple[tf.Tensor, tf.Tensor]:
        seen = perceive(proposals)
        columns = [seen.words, seen.subjects, seen.objects, tf.zeros_like(seen.words)]
        return tf.stack(columns, -1), tf.gather(proposals.boxes, seen.nodes.proposals, batch_dims=1)

    def images() -> Iterator[tuple[np.ndarray, np.ndarray, BoxedTriples]]:
        decode.get_concrete_function()  # Traced here, not by several threads at once.
        size = decoder.batch_size(settings.max_n_proposal)
        found = reader.decode(
            lambda each: decode(model.with_label_ids(each)), size, decoder.vocabulary
        )
        for batch, (nodes, boxes) in found:
            if options.targets == FineTune.ANNOTATED_BOXES:
                truths = [record.annotations() for record in batch]
            else:
                truths = [_grounded(record, reader, ground) for record in batch]
            yield from zip(nodes.numpy(), boxes.numpy(), truths, strict=False)

    for position, (nodes, boxes, truth) in enumerate(progress.counted(images(), len(reader))):
        graph = with_targets(nodes, boxes, truth, words, np.random.default_rng(position))
        if graph[:, TARGET].any():
            yield position, graph


def with_targets(
    nodes: np.ndarray,
    boxes: np.ndarray,
    truth: BoxedTriples,
    words: NodeWords,
    rng: np.random.Generator,
) -> np.ndarray:
    """A padded graph, whose first nodes have these `boxes`, without its padding.

    An entity's target is the name of the box that it overlaps most. A predicate's is that of a
    triple on both of its boxes, at random if there are several.
    """
    nodes, count = nodes.copy(), len(truth.words)
    if count:
        names = np.array([words.id(triple[at], False) for at in (0, 2) for triple in truth.words])
        kinds = np.array([words.id(triple[1], True) for triple in truth.words])
        iou = pairwise_iou(boxes, np.concatenate([truth.subject_boxes, truth.object_boxes]))
        on = iou >= IOU_THRESHOLD
        nodes[: len(boxes), TARGET] = np.where(on.any(axis=1), names[iou.argmax(axis=1)], 0)
        pairs = nodes[len(boxes) :]
        fits = on[pairs[:, SUBJECT], :count] & on[pairs[:, OBJECT], count:] & (kinds > 0)
        chosen = (fits * (1 + rng.random(fits.shape))).argmax(axis=1)
        pairs[:, TARGET] = np.where(fits.any(axis=1), kinds[chosen], 0)
    return nodes[nodes[:, 0] > 0]  # Entities come first, so their rows stay as they are.


def _grounded(record: Record, reader: RecordReader, ground: Grounder) -> BoxedTriples:
    """The text graphs' edges, on the boxes that the model itself gives their entities."""
    found = reader.proposals(record)
    texts = [graph for graph in record.text_graphs() if graph.edges]
    triples, ends = [], []
    for graph, places in zip(texts, ground([(found, g) for g in texts]), strict=True):
        for s, predicate, o in graph.edges:
            if min(places[s], places[o]) >= 0 and places[s] != places[o]:
                triples.append(
                    (split_node(graph.nodes[s])[0], predicate, split_node(graph.nodes[o])[0])
                )
                ends.append((places[s], places[o]))
    subjects, objects = np.array(ends, int).reshape(-1, 2).T
    return BoxedTriples(triples, found.boxes[subjects], found.boxes[objects])
