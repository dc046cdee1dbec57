"""Section 3.3's initial triples: pairs of detections, and their best predicates.

A predicate's probability is P[i, j, k] = min(as_subject[i, k], as_object[j, k]). That tensor is
never built: the best T triples lie on the T pairs of detections whose best triple is best.
"""

import tensorflow as tf

from wsgg.decoding.ranking import (
    NOTHING,
    Detections,
    Triples,
    best,
    distinct,
    floored_log,
    take,
    take_cells,
)


def search(
    detections: Detections,
    as_subject: tf.Tensor,
    as_object: tf.Tensor,
    threshold: float,
    per_pair: int,
    total: int,
) -> Triples:
    """as_subject and as_object are probabilities [B, N, V], zero for background."""
    proposals, words, scores = detections

    def log_above(probabilities: tf.Tensor, least: float) -> tf.Tensor:
        return tf.where(probabilities > least, floored_log(probabilities), NOTHING)

    log_scores = log_above(scores, NOTHING)
    rows, best_predicate = _best_predicates(proposals, as_subject, as_object)
    bounds = take(log_above(best_predicate, threshold), rows)
    bounds = tf.gather(bounds, rows, axis=2, batch_dims=1)
    bounds = log_scores[:, :, None] + log_scores[:, None, :] + bounds
    bounds, first, second = best(bounds, total)

    probabilities, predicates = tf.math.top_k(
        tf.minimum(
            take(as_subject, take(proposals, first)), take(as_object, take(proposals, second))
        ),
        min(per_pair, as_subject.shape[2]),
    )
    both = tf.where(bounds > NOTHING, take(log_scores, first) + take(log_scores, second), NOTHING)
    log_prob, pairs, places = best(both[..., None] + log_above(probabilities, threshold), total)
    first, second = take(first, pairs), take(second, pairs)
    return Triples(
        log_prob=log_prob,
        subject_proposals=take(proposals, first),
        object_proposals=take(proposals, second),
        subjects=take(words, first),
        predicates=take_cells(predicates, pairs, places),
        objects=take(words, second),
        subject_scores=take(scores, first),
        predicate_scores=take_cells(probabilities, pairs, places),
        object_scores=take(scores, second),
    )


def _best_predicates(
    proposals: tf.Tensor, as_subject: tf.Tensor, as_object: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The row of each detected proposal, and max over k of P between rows, zero on the diagonal."""
    members, rows = distinct(proposals, tf.shape(as_subject)[1])

    as_object = take(as_object, members)
    table = tf.map_fn(
        lambda subject: tf.reduce_max(tf.minimum(subject[:, None], as_object), -1),
        tf.transpose(take(as_subject, members), [1, 0, 2]),
    )
    return rows, tf.transpose(table, [1, 0, 2]) * (1 - tf.eye(tf.shape(members)[1]))
