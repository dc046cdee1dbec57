"""What the paper's model and the improved recipe share: their batches and their words."""

from typing import Literal

import numpy as np
import tensorflow as tf

from wsgg.data.batches import Batch, Proposals, TextGraphs
from wsgg.data.vocabulary import Vocabulary
from wsgg.layers.word_table import OtherWords, WordTable
from wsgg.models.base.model import Model
from wsgg.protos import model_pb2

_BIASES: dict[int, Literal["zero", "free", "from_vectors"]] = {
    model_pb2.PreprocessOptions.BIAS_MODE_ZERO: "zero",
    model_pb2.PreprocessOptions.BIAS_MODE_TRADITION: "free",
    model_pb2.PreprocessOptions.BIAS_MODE_TRAIN_FROM_EMBEDDING: "from_vectors",
}


class TextModel(Model):
    """Its tensors include "grounding_initial" and "grounding_refined": a proposal for each node."""

    detected = False  # whether its features end in the detector's columns

    def __init__(self, options: model_pb2.Cap2SG, vocabulary: Vocabulary, feature_width: int):
        super().__init__(name="cap2sg")
        self.options, self.vocabulary, self.feature_width = options, vocabulary, feature_width
        self.feature_dtype = tf.bfloat16 if options.precision == options.BFLOAT16 else tf.float32
        preprocess = options.preprocess_options
        self.words = WordTable(
            vocabulary.vectors, preprocess.embedding_trainable, _BIASES[preprocess.bias_mode]
        )

    def batch_spec(self) -> Batch:
        ids = tf.TensorSpec([None], tf.int32)
        text = TextGraphs(*[ids] * len(TextGraphs._fields))._replace(
            slot_nodes=tf.TensorSpec([None, None], tf.int32),
            attribute_targets=tf.TensorSpec([None]),
            edge_draws=tf.TensorSpec([None, 2]),
        )
        boxes, features = (tf.TensorSpec([None, None, width]) for width in (4, self.feature_width))
        return Batch(Proposals(boxes, features, ids), text)

    def other_words(self, vocabulary: Vocabulary) -> OtherWords:
        ids = [0] + [self.vocabulary.id(word) or -1 for word in vocabulary.words[1:]]
        return OtherWords(tf.constant(vocabulary.vectors), tf.constant(np.array(ids, np.int32)))
