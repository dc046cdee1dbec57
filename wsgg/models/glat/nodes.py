"""From ranked triples to a graph of nodes, and from its nodes' words back to ranked triples.

The graph has an entity node for each proposal and a predicate node for each ordered pair that is in
a triple. There are E places for the first and T for the second, one for each triple.
"""

from typing import NamedTuple

import tensorflow as tf

from wsgg.decoding.ranking import NOTHING, Triples, best, repeats, take, take_cells

# Triples are made of a node's best so many words.
_NAMES, _PREDICATES = 3, 12


class Nodes(NamedTuple):
    """The graph of each image's ranked triples."""

    proposals: tf.Tensor  # [B, E]
    mentions: tf.Tensor  # [B, E]: 2 x the entity's best triple, + 1 if it is the object there
    is_entity: tf.Tensor  # [B, E]: false for padding
    subjects: tf.Tensor  # [B, T]: entity nodes
    objects: tf.Tensor
    is_predicate: tf.Tensor  # [B, T]: whether the triple is its pair's best


def from_triples(triples: Triples, most_proposals: int) -> Nodes:
    """A node for each proposal in the triples, up to `most_proposals`, and for each pair."""
    found, count = triples.log_prob > NOTHING, triples.log_prob.shape[1]
    ends = tf.stack([triples.subject_proposals, triples.object_proposals], -1)
    mentioned = tf.reshape(ends, [-1, 2 * count])
    is_first = tf.repeat(found, 2, axis=1) & ~repeats(mentioned[:, :, None] == mentioned[:, None])
    order = tf.where(is_first, -tf.range(2.0 * count), NOTHING)
    order, mentions = tf.math.top_k(order, min(most_proposals, 2 * count))
    proposals = take(mentioned, mentions)
    places = tf.argmax(ends[..., None] == proposals[:, None, None], -1, output_type=tf.int32)
    same_pair = tf.reduce_all(ends[:, :, None] == ends[:, None], -1)
    is_predicate = found & ~repeats(same_pair)
    return Nodes(proposals, mentions, order > NOTHING, places[..., 0], places[..., 1], is_predicate)


def to_triples(
    nodes: Nodes,
    entities: tf.Tensor,
    predicates: tf.Tensor,
    one_name: bool = False,
    one_predicate: bool = False,
    rest: tf.Tensor | float = 0.0,
) -> Triples:
    """The best T by the sum of log probabilities: entities [B, E, V] and predicates [B, T, V].

    `rest` [B, T] is added to each pair's sums.
    """
    size, count = entities.shape[2], predicates.shape[1]
    k, p = 1 if one_name else min(_NAMES, size), 1 if one_predicate else min(_PREDICATES, size)
    name_scores, names = tf.math.top_k(entities, k)
    predicate_scores, kinds = tf.math.top_k(predicates, p)
    ends = (
        take(name_scores, nodes.subjects)[..., None] + take(name_scores, nodes.objects)[:, :, None]
    )
    sums = tf.reshape(ends[..., None] + predicate_scores[:, :, None, None], [-1, count, k * k * p])
    sums += tf.expand_dims(rest, -1)
    usable = nodes.is_predicate[..., None] & (sums > -1e8)  # Words of the other type are far below.
    log_prob, pairs, places = best(tf.where(usable, sums, NOTHING), count)
    subjects, objects = take(nodes.subjects, pairs), take(nodes.objects, pairs)
    cells = (subjects, places // (k * p)), (pairs, places % p), (objects, places // p % k)
    return Triples(
        log_prob,
        take(nodes.proposals, subjects),
        take(nodes.proposals, objects),
        *(take_cells(ids, *at) for ids, at in zip((names, kinds, names), cells, strict=True)),
        *(
            tf.exp(take_cells(scores, *at))
            for scores, at in zip((name_scores, predicate_scores, name_scores), cells, strict=True)
        ),
    )
