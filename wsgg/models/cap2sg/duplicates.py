"""Ranks refined triples, without those that repeat a better one."""

import tensorflow as tf

from wsgg.decoding.ranking import NOTHING, Triples, best_triples, take, take_cells

_IOU_THRESHOLD = 0.5


def best_distinct(triples: Triples, iou: tf.Tensor, total: int) -> Triples:
    """The best `total`. One is dropped if a kept one has its three words and overlaps both boxes.

    Triples are hashed into buckets by their words. No open triple can displace a bucket's best,
    so each round keeps the best of every bucket at once, and closes its repeats. iou is [B, N, N].
    """
    batch, size = tf.unstack(tf.shape(triples.log_prob), 2)
    words = triples.subjects, triples.predicates, triples.objects
    hashes = ((words[0] * 31 + words[1]) % size * 37 + words[2]) % size
    buckets = hashes + size * tf.range(batch)[:, None]
    places = tf.range(size)

    def keep_leaders(open_: tf.Tensor, kept: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        def bucket_max(values: tf.Tensor) -> tf.Tensor:
            count = tf.size(buckets)  # In a loaded export's loop, XLA knows sizes only from shapes.
            return tf.gather(tf.math.unsorted_segment_max(values, buckets, count), buckets)

        scores = tf.where(open_, triples.log_prob, NOTHING)
        # Of equal scores, the first.
        leaders = -bucket_max(-tf.where(scores == bucket_max(scores), places, size - 1))
        repeats = tf.ones_like(open_)
        for word in words:
            repeats &= take(word, leaders) == word
        for own in triples.subject_proposals, triples.object_proposals:
            repeats &= take_cells(iou, take(own, leaders), own) > _IOU_THRESHOLD
        leads = open_ & (leaders == places)
        return open_ & ~leads & ~repeats, kept | leads

    found = triples.log_prob > NOTHING
    _, kept = tf.while_loop(
        lambda open_, _: tf.reduce_any(open_), keep_leaders, (found, tf.zeros_like(found))
    )
    return best_triples(triples._replace(log_prob=tf.where(kept, triples.log_prob, NOTHING)), total)
