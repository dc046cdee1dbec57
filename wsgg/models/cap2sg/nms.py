"""Greedy non-maximum suppression, for all images and words at once."""

import tensorflow as tf

from wsgg.decoding.ranking import NOTHING, Detections, best, take


def detect(
    probabilities: tf.Tensor,
    iou: tf.Tensor,
    score_threshold: float,
    iou_threshold: float,
    per_word: int,
    total: int,
) -> Detections:
    """Probabilities [B, N, V], zero for padding and background; iou [B, N, N]."""
    # A word's best proposal always survives, so only the `total` best words can be in the result.
    _, words = tf.math.top_k(tf.reduce_max(probabilities, 1), min(total, probabilities.shape[2]))
    scores = tf.gather(probabilities, words, axis=2, batch_dims=1)  # [B, N, C]
    proposals = tf.range(tf.shape(scores)[1])[:, None]
    clashes = (iou > iou_threshold) | (proposals == proposals[:, 0])

    def keep_next(turn: tf.Tensor, open_: tf.Tensor, kept: tf.Tensor) -> tuple[tf.Tensor, ...]:
        chosen = tf.argmax(tf.where(open_, scores, NOTHING), 1, output_type=tf.int32)
        kept |= open_ & (proposals == chosen[:, None])
        return turn + 1, open_ & ~tf.gather(clashes, chosen, axis=2, batch_dims=1), kept

    candidates = scores > score_threshold
    _, _, kept = tf.while_loop(
        lambda turn, open_, _: (turn < min(per_word, total)) & tf.reduce_any(open_),
        keep_next,
        (0, candidates, tf.zeros_like(candidates)),
    )
    scores, rows, columns = best(tf.where(kept, scores, NOTHING), total)
    return Detections(rows, take(words, columns), scores)
