"""A model of your own. This one names boxes by a linear layer, and relates names by another.

    python -m wsgg.train --imports=examples.my_model --pipeline_proto=data/mine/pipeline.pbtxt \\
        --model_dir=logs/linear --override='model { [Linear.ext] { keep_prob: 0.9 } }'
"""

import tensorflow as tf

from wsgg.data.batches import Batch, Proposals
from wsgg.layers.dropout import Dropout
from wsgg.layers.linear import dense
from wsgg.layers.mean import Mean
from wsgg.layers.word_columns import word_columns
from wsgg.layers.word_table import OtherWords
from wsgg.models import registry
from wsgg.models.base.generator import GraphGenerator
from wsgg.models.base.model import Outputs
from wsgg.models.base.pair_decoder import NamedPairs, PairDecoder


class LinearDecoder(PairDecoder):
    """Prediction. PairDecoder ranks the triples, in every task, from these two distributions."""

    model: LinearModel

    def name_log_probs(self, proposals: Proposals) -> tf.Tensor:
        """log P(word | proposal), [B, N, V]."""
        vectors = self.model.words.lookup(self.other).vectors
        return self.model.name_boxes(proposals.features, vectors)

    def predicate_logits(self, proposals: Proposals, pairs: NamedPairs) -> tf.Tensor:
        """The logits of each pair's predicate, [B, T, V]."""
        vectors = self.model.words.lookup(self.other).vectors
        return self.model.relate(pairs.subjects, pairs.objects, vectors)


@registry.register(registry.define_options("Linear", keep_prob=1.0))
class LinearModel(GraphGenerator):
    """Training. Words are scored by their vectors [V, W], so other vocabularies work too."""

    decoder_class = LinearDecoder

    def make_layers(self) -> None:
        """Every weight is made here, in a layer with a name."""
        width = self.options.preprocess_options.embedding_dims
        self.to_name = dense("to_name", self.feature_width, width)
        self.to_predicate = dense("to_predicate", 2 * width, width)

    def name_boxes(self, features: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
        """From features [B, N, D] to log P(word | proposal), [B, N, V]."""
        return tf.nn.log_softmax(self.to_name(features) @ tf.transpose(vectors))

    def relate(self, subjects: tf.Tensor, objects: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
        """From two words' ids [...] to their predicate's logits [..., V]."""
        both = tf.concat([tf.gather(vectors, subjects), tf.gather(vectors, objects)], -1)
        return self.to_predicate(both) @ tf.transpose(vectors)

    def call(self, batch: Batch, *, dropout: Dropout, other: OtherWords | None = None) -> Outputs:
        """The losses: some proposal has each node's name, and each edge has its predicate."""
        proposals, text = batch
        vectors = self.words.lookup(other).vectors
        log_probs = self.name_boxes(dropout(proposals.features, self.options.keep_prob), vectors)
        own = word_columns(log_probs, text.node_images, text.node_words)  # [M, N]
        own = tf.where(tf.gather(proposals.real(), text.node_images), own, -1e9)

        subjects = tf.gather(text.node_words, text.edge_subjects)
        objects = tf.gather(text.node_words, text.edge_objects)
        predicates = tf.nn.log_softmax(self.relate(subjects, objects, vectors))
        stated = tf.gather(predicates, text.edge_words, batch_dims=1)  # [K]
        losses = {  # Padding and unknown words have id 0.
            "names": Mean.of(-tf.reduce_max(own, 1), text.node_words > 0),
            "predicates": Mean.of(-stated, text.edge_words > 0),
        }
        return Outputs(losses, {"grounding_refined": tf.argmax(own, 1, output_type=tf.int32)})
