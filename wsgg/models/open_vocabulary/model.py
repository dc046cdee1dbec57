"""The open-vocabulary model: its weights, and what they say of boxes and of pairs.

It is the detector and the starter's pair model, both frozen, plus corrections that start at zero.
losses.py trains those, decoder.py predicts, and grounding.py finds a caption's things.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from PIL import Image

from wsgg import config
from wsgg.config.checks import need
from wsgg.data.batches import Batch, Proposals
from wsgg.data.scene_graphs import TextGraph
from wsgg.data.vocabulary import Vectors, Vocabularies
from wsgg.detectors.detector import Detector
from wsgg.detectors.owl.detector import OwlVit
from wsgg.layers import geometry, queries
from wsgg.layers.dropout import Dropout
from wsgg.layers.linear import Affine
from wsgg.layers.word_table import OtherWords
from wsgg.models import registry
from wsgg.models.base.generator import GraphGenerator
from wsgg.models.base.grounder import Located
from wsgg.models.base.model import Outputs, WordAxis
from wsgg.models.open_vocabulary import grounding, losses, names, predicates, words
from wsgg.models.open_vocabulary.decoder import OpenDecoder
from wsgg.models.open_vocabulary.pairs import (
    CUES,
    PREDICATES,
    RELATED,
    TELLING,
    End,
    Ends,
    PairNetwork,
)
from wsgg.protos.open_vocabulary_pb2 import OpenVocabulary
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.storage import starter
from wsgg.storage.folder import ModelFolder
from wsgg.utils.errors import UserError

_ATTRIBUTE_GAIN = 2.5
_RELATED_WEIGHT = 0.7  # The starter's boxes were annotators', and a detector's fit less well.
_FLOOR = 1e-3  # the probability at which a predicate starts that the starter has no word for


class NamedBoxes(NamedTuple):
    """What the model makes of each proposal, over the names that it was trained on."""

    seen: names.Seen
    logits: tf.Tensor  # [B, N, names]
    attributes: tf.Tensor  # [B, N, attributes]: log probabilities


class Related(NamedTuple):
    """What the model makes of pairs [...]."""

    rate: tf.Tensor  # log of how many triples are told of the pair, if both its ends are named
    learnt: tf.Tensor  # the part of that which training added
    starters: tf.Tensor  # [..., 2]: the starter's logits RELATED and TELLING
    outcomes: tf.Tensor  # [..., outcomes]: the probability of each predicate
    untrained: tf.Tensor  # the same before training


@registry.register(OpenVocabulary)
class OpenVocabularyModel(GraphGenerator):
    """Names boxes with any words, as its detector does, and relates them by name and geometry."""

    options: OpenVocabulary
    decoder_class = OpenDecoder
    is_open = reads_node_boxes = True
    frozen_words = ("starters", "rarities")

    @classmethod
    def check(cls, pipeline: Pipeline) -> None:
        """Also refuses features that can't be asked about words."""
        super().check(pipeline)
        width = config.model_options(pipeline).preprocess_options.embedding_dims
        features = config.serving_reader(pipeline).feature_dimensions
        need(
            features == width + queries.EXTRA_NUMBERS,
            f"OpenVocabulary needs OWL-ViT's features, which are {queries.EXTRA_NUMBERS} wider "
            f"than embedding_dims ({width}); these are {features} wide",
        )

    @classmethod
    def set_up(cls, pipeline: Pipeline) -> Vocabularies:
        """With the further lists that words.py names."""
        return words.completed(pipeline, super().set_up(pipeline))

    @classmethod
    def word_vectors(cls, pipeline: Pipeline, detector: str | None = None) -> Vectors:
        """The detector's queries."""
        return words.vectors(pipeline, detector)

    def make_layers(self) -> None:
        """The starter's pair network and, unless this is the starter, the two that correct it."""
        options, lists = self.options, self.vocabularies
        width, known = options.preprocess_options.embedding_dims, lists["starters"].words[1:]
        self.starters = PairNetwork("starters", width, options.starter_units, len(known))
        self.starters.trainable = False
        self._taken_over = tf.constant(predicates.taken_over(known, lists["forms"].words[1:]))
        # Tensors: an array would be copied into a graph at each of its uses.
        self.name_vectors, self.attribute_vectors, self.people_vectors = (
            tf.constant(lists[name].vectors.astype(np.float32))
            for name in ("names", "attributes", "people")
        )
        self.has_learnt = len(self.vocabulary) > 1
        if self.has_learnt:
            sizes = len(lists["names"]), len(lists["attributes"])
            self.corrections = names.Corrections(width, options.hidden_units, *sizes)
            sizes = options.pair_units, len(lists["predicates"]) - 1
            self.pairs = PairNetwork("pairs", width, *sizes, 2 * CUES, options.starter_units // 2)

    def start_training(self) -> None:
        """Takes the starter's pair network, unless the detector has other weights than its."""
        if len(self.vocabularies["starters"]) > 1:
            stored = ModelFolder(starter.PATH).load().weights
            for weight in self.starters.weights:
                if weight.shape != stored[weight.path].shape:
                    raise UserError("config: starter_units isn't the starter's; leave it out")
                weight.assign(stored[weight.path])
        else:
            self.starters.centre.assign(self.name_vectors.numpy()[1:].mean(axis=0))
        self.pairs.centre.assign(self.starters.centre)

    def word_axes(self) -> dict[str, WordAxis]:
        """Each name, attribute and predicate has its own corrections."""
        axes, lists = super().word_axes(), self.vocabularies
        if self.has_learnt:
            own, shared = self.corrections, range(PREDICATES.start)
            axes[own.scene.kernel.path] = 0, lists["names"].words
            for layer, each in [
                (own.own, lists["names"].words),
                (own.attributes, lists["attributes"].words),
                (self.pairs.last, [*shared, *lists["predicates"].words[1:]]),
            ]:
                axes |= {layer.kernel.path: (1, each), layer.bias.path: (0, each)}
        return axes

    def name_boxes(self, proposals: Proposals, dropout: Dropout) -> NamedBoxes:
        """Each proposal's names and attributes."""
        seen = names.detect(proposals, self.name_vectors)
        embeddings, scale = proposals.features[..., :-2], proposals.features[..., -1:]
        cosines = tf.matmul(embeddings, self.attribute_vectors, transpose_b=True)
        logits, attributes = seen.prior, _ATTRIBUTE_GAIN * scale * cosines
        if self.has_learnt:
            keep_prob = self.options.dropout_keep_prob
            more = self.corrections(proposals, seen, dropout=dropout, keep_prob=keep_prob)
            logits = tf.where(seen.logits > names.ABSENT, logits + more[0], names.ABSENT)
            attributes += more[1]
        attributes = tf.where(names.have_vectors(self.attribute_vectors), attributes, names.ABSENT)
        return NamedBoxes(seen, logits, tf.nn.log_softmax(attributes))

    def ends(self, vectors: tf.Tensor, dropout: Dropout) -> list[Ends]:
        """What these names add to a pair, in the starter's network and in any trained one."""
        keep_prob = self.options.pair_keep_prob**2  # A vector is easier to learn by heart.
        own = [self.pairs.ends(vectors, dropout, keep_prob)] if self.has_learnt else []
        return [self.starters.ends(vectors, Dropout()), *own]

    def relate(self, ends: list[Ends], first: End, second: End, dropout: Dropout) -> Related:
        """For subjects and objects that broadcast. XLA drops the fields that aren't used."""
        seen = geometry.pair(first.boxes, second.boxes)
        state = self.starters.state(ends[0].of(first.words, second.words), seen, Dropout())
        starters = self.starters.outputs(state, slice(PREDICATES.start))
        outcomes = tf.nn.softmax(self.starters.outputs(state, PREDICATES))
        outcomes = Affine([self._taken_over], 0.0)(outcomes)
        rate = _RELATED_WEIGHT * tf.math.log_sigmoid(starters[..., RELATED])
        if not self.has_learnt:
            return Related(rate, tf.zeros_like(rate), starters, outcomes, outcomes)

        keep_prob, blank = self.options.pair_keep_prob, tf.zeros_like(seen[..., :1])
        inputs = tf.concat([seen, first.cues + blank, second.cues + blank], -1)
        own = self.pairs.state(ends[1].of(first.words, second.words), inputs, dropout, keep_prob)
        state = dropout(tf.concat([own, state], -1), keep_prob)
        learnt = self.pairs.outputs(state, slice(1))[..., RELATED]
        # The starter's predicates that the data lacks rise and fall together, in the spare column.
        count = len(self.vocabularies["predicates"]) - 1
        more = self.pairs.outputs(state, slice(TELLING, None))
        logits = tf.math.log(outcomes[..., :count] + _FLOOR) + more[..., 1:]
        rest = tf.math.log(outcomes[..., count:] + 1e-12) + more[..., :1]
        trained = tf.nn.softmax(tf.concat([logits, rest], -1))
        return Related(rate + learnt, learnt, starters, trained, outcomes)

    def call(self, batch: Batch, *, dropout: Dropout, other: OtherWords | None = None) -> Outputs:
        """Matches the text's entities to proposals, and gives the losses of learning that match."""
        return losses.of(self, batch, dropout, other)

    def locate(self, detector: Detector, picture: Image.Image, graph: TextGraph) -> list[Located]:
        """Where each of a caption's entities is, whatever its words."""
        assert isinstance(detector, OwlVit)
        return grounding.locate(self, detector, picture, graph)
