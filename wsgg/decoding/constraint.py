"""The graph constraint: one triple for each ordered pair of objects.

An object is a name on a proposal, as in scene graph JSON Lines.
"""

import tensorflow as tf

from wsgg.decoding.ranking import NOTHING, Triples, best_triples, joined


def best_beams(beams: Triples, width: int) -> Triples:
    """Without the beams that differ from a better one of their `width` only in the predicate."""
    count = beams.log_prob.shape[1]
    groups = Triples(*(tf.reshape(field, [-1, width]) for field in beams))
    scores = groups.log_prob
    is_earlier = tf.range(width)[:, None] > tf.range(width)
    is_beaten = scores[:, :, None] < scores[:, None]
    is_beaten |= (scores[:, :, None] == scores[:, None]) & is_earlier
    is_dropped = tf.reduce_any(_same_pair(groups, groups) & is_beaten, -1)
    return beams._replace(log_prob=tf.reshape(tf.where(is_dropped, NOTHING, scores), [-1, count]))


def with_more_pairs(ranked: Triples, constrained: Triples) -> Triples:
    """`ranked` [B, K], then those of `constrained` [B, K] whose pair it lacks: [B, 2K]."""
    found = ranked.log_prob[:, None] > NOTHING
    is_new = ~tf.reduce_any(_same_pair(constrained, ranked) & found, -1)
    more = constrained._replace(log_prob=tf.where(is_new, constrained.log_prob, NOTHING))
    both = joined([ranked, more])
    return best_triples(both, both.log_prob.shape[1])


def _same_pair(first: Triples, second: Triples) -> tf.Tensor:
    """[B, K] and [B, L] to [B, K, L]."""
    fields = "subject_proposals", "subjects", "object_proposals", "objects"
    same = [getattr(first, name)[:, :, None] == getattr(second, name)[:, None] for name in fields]
    return same[0] & same[1] & same[2] & same[3]
