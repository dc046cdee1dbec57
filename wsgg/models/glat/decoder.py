"""A generator, GLAT and their fusion, as one decoder."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.decoding.ranking import Triples, take
from wsgg.layers.dropout import Dropout
from wsgg.models.base.decoder import Decoded, DecoderWrapper, ModelDecoder
from wsgg.models.glat import fusion, nodes
from wsgg.models.glat.node_graphs import ENTITY_MASK, PREDICATE_MASK, NodeWords
from wsgg.utils import limits

if TYPE_CHECKING:
    from wsgg.models.glat.model import GlatModel

_OTHER_TYPE = -1e9


class Perceived(NamedTuple):
    """The generator's output as GLAT's input: E entity nodes, then T predicate nodes."""

    decoded: Decoded
    nodes: nodes.Nodes
    log_probs: list[tf.Tensor]  # [B, E, V] and [B, T, V], over the generator's words
    rest: tf.Tensor | float  # as in WordLogits
    words: tf.Tensor  # [B, E + T], as in a NodeBatch
    subjects: tf.Tensor
    objects: tf.Tensor


class Perception:
    """Runs a generator's decoder, and makes of its triples the graph that GLAT reads."""

    def __init__(self, decoder: ModelDecoder, words: NodeWords) -> None:
        self._decoder, self._most = decoder, decoder.model.reader_options.max_n_proposal
        own, self.ids = decoder.vocabulary.words, fusion.ids(decoder.vocabulary, words)
        # A word whose role the model doesn't know is left out if GLAT knows it only in the other.
        has_role = np.array([word in decoder.vocabulary.roles for word in own])
        fits_glat = (self.ids > 0) | (self.ids[::-1] == 0)
        self._of_type = np.stack([decoder.is_object, decoder.is_predicate]) & (has_role | fits_glat)
        self.known = self._of_type & (self.ids > 0)  # to both, in that role

    def __call__(
        self, proposals: Proposals, names: tf.Tensor | None = None, constrained: bool = False
    ) -> Perceived:
        """The arguments are a decoder's."""
        decoded = self._decoder(proposals, names, constrained)
        graph = nodes.from_triples(decoded.final, self._most if names is None else limits.PROPOSALS)
        subjects, predicates, objects, rest = self._decoder.word_logits(
            proposals, decoded.final, names
        )
        mentions = tf.reshape(
            tf.stack([subjects, objects], 2), [-1, 2 * subjects.shape[1], subjects.shape[2]]
        )
        logits = [take(mentions, graph.mentions), predicates]
        logits = [
            tf.where(of, each, _OTHER_TYPE) for of, each in zip(self._of_type, logits, strict=True)
        ]
        if names is not None:
            given = take(names, graph.proposals)
            certain = tf.one_hot(given, logits[0].shape[2], 0.0, _OTHER_TYPE)
            logits[0] = tf.where(given[..., None] > 0, certain, logits[0])

        words = []
        real = graph.is_entity, graph.is_predicate
        for kind, mask in enumerate([ENTITY_MASK, PREDICATE_MASK]):
            ids = np.where(self.ids[kind] > 0, self.ids[kind], mask).astype(np.int32)
            words.append(tf.where(real[kind], tf.gather(ids, tf.argmax(logits[kind], -1)), 0))
        ends = (
            tf.concat([tf.fill(tf.shape(words[0]), -1), tf.where(graph.is_predicate, end, -1)], 1)
            for end in (graph.subjects, graph.objects)
        )
        log_probs = [tf.nn.log_softmax(each) for each in logits]
        return Perceived(decoded, graph, log_probs, rest, tf.concat(words, 1), *ends)


class FusedDecoder(DecoderWrapper):
    """Ranks triples by a generator's and GLAT's opinions together (Zareian et al., section 3.3)."""

    def __init__(self, decoder: ModelDecoder, glat: GlatModel) -> None:
        super().__init__(decoder)
        self.variables = [*decoder.variables, *(weight.value for weight in glat.weights)]
        self._perception = Perception(decoder, glat.vocabulary)
        self._glat = glat
        self.stages = {
            "perception": "perception",
            "perception_nodes": "perception, by nodes",
            "glat": "GLAT",
        }

    def __call__(
        self, proposals: Proposals, names: tf.Tensor | None = None, constrained: bool = False
    ) -> Decoded:
        """The fused triples and, as `stages`, each side's own."""
        seen = self._perception(proposals, names, constrained)
        logits = self._glat.encode(seen.words, seen.subjects, seen.objects, Dropout()).logits
        parts = tf.split(logits, [each.shape[1] for each in seen.log_probs], 1)
        ids, known = self._perception.ids, self._perception.known
        commonsense = [tf.gather(part, own, axis=2) for part, own in zip(parts, ids, strict=True)]

        def triples(combine: Callable[..., tf.Tensor]) -> Triples:
            entities, predicates = map(combine, seen.log_probs, commonsense, known, strict=True)
            if names is not None:
                is_given = take(names, seen.nodes.proposals)[..., None] > 0
                entities = tf.where(is_given, seen.log_probs[0], entities)
            rules = names is not None, constrained
            return nodes.to_triples(seen.nodes, entities, predicates, *rules, seen.rest)

        stages = {
            "perception": seen.decoded.final,
            "perception_nodes": triples(lambda own, *_: own),
            "glat": triples(fusion.replace),
        }
        return seen.decoded._replace(final=triples(fusion.fuse), stages=stages)
