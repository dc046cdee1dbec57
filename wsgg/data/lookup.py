"""From words to their ids, as TensorFlow operations."""

import tensorflow as tf

from wsgg.data.vocabulary import Vocabulary

_SPACES = r"[\s\v\p{Z}\x1c-\x1f\x{85}]+"  # what Python's str.split splits at


class Lookup(tf.Module):
    """`Vocabulary.id` for string tensors of any shape. It gives int32."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._buckets = vocabulary.buckets
        with tf.init_scope(), tf.device("CPU"):
            ids = tf.lookup.KeyValueTensorInitializer(vocabulary.words, tf.range(len(vocabulary)))
            self._table = tf.lookup.StaticHashTable(ids, default_value=0)

    def __call__(self, words: tf.Tensor) -> tf.Tensor:
        """The ids of `words`, and 0 for those that aren't known."""
        if self._buckets:
            buckets = tf.strings.to_hash_bucket_fast(tf.strings.lower(words), self._buckets)
            return tf.cast(buckets, tf.int32)
        spaced = tf.strings.regex_replace(tf.strings.lower(words, "utf-8"), _SPACES, " ")
        return self._table.lookup(tf.strings.strip(spaced))
