"""Section 3.5's refined triples: beam search on each distinct box pair of the initial triples."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wsgg.decoding.ranking import LOG_FLOOR, NOTHING, Triples, best, repeats, take
from wsgg.layers.linear import Affine, product
from wsgg.models.cap2sg.sequential import lstm_step


class Language(NamedTuple):
    """The LSTM over one vocabulary. H units."""

    start_gates: tf.Tensor  # [4H]: the bias, for step 1, which reads no word
    word_gates: tf.Tensor  # [V, 4H]: what each word adds to the gates, bias included
    hidden_kernel: tf.Tensor  # [H, 4H]
    entity_logits: Affine  # from the hidden state
    predicate_logits: Affine
    triple_logit: Affine


class Scoring(NamedTuple):
    """A triple's score is a weighted sum of two log probabilities."""

    words: float  # of its three words
    real: float  # that it is real


class Choices(NamedTuple):
    """The words that the search may choose from."""

    objects: np.ndarray  # bool [V]
    predicates: np.ndarray
    # If each proposal has its name already: the words and their log probabilities.
    named: tuple[tf.Tensor, tf.Tensor] | None = None


def refine(
    initial: Triples,
    visual_gates: tf.Tensor,
    language: Language,
    beams: int,
    scoring: Scoring,
    choices: Choices,
) -> Triples:
    """`beams` unsorted triples in place of each initial one: [B, T] to [B, T x beams].

    visual_gates [B, N, 4H] is what each proposal adds to the gates. A repeated pair gets none.
    With `choices.named`, each [B, N], only the predicate is searched for.
    """
    batch, size, _ = tf.unstack(tf.shape(visual_gates), 3)
    slots = initial.log_prob.shape[1]
    ends = tf.stack([initial.subject_proposals, initial.object_proposals], -1)
    pairs = ends[..., 0] * size + ends[..., 1]
    repeated = repeats(pairs[:, :, None] == pairs[:, None])
    wanted = tf.reshape((initial.log_prob > NOTHING) & ~repeated, [-1])

    # The whole batch's distinct pairs are queued and searched a block at a time: shapes stay
    # static, while the work follows the number of pairs.
    block = tf.clip_by_value(4 * batch, 16, 2**22 // (beams * language.word_gates.shape[0]) + 16)
    room = batch * slots + block
    places = tf.cumsum(tf.cast(wanted, tf.int32), exclusive=True)
    rows = tf.reshape(ends + size * tf.range(batch)[:, None, None], [-1, 2])
    queue = tf.scatter_nd(places[:, None], tf.where(wanted[:, None], rows, 0), [room, 2])
    visual_gates = tf.reshape(visual_gates, [-1, visual_gates.shape[2]])
    offsets = tf.range(block)  # In a loaded export's loop, XLA knows sizes only from shapes.

    def search_block(start: tf.Tensor, *results: tf.Tensor) -> list[tf.Tensor]:
        span = start + offsets
        own = tf.gather(queue, span)
        seen = tf.gather(visual_gates, own)
        named = choices.named and tf.nest.map_structure(
            lambda each: tf.gather(tf.reshape(each, [-1]), own), choices.named
        )
        given = choices._replace(named=named)
        found = search(seen[:, 0], seen[:, 1], language, beams, scoring, given)
        updates = zip(results, found, strict=True)
        return [
            start + block,
            *(tf.tensor_scatter_nd_update(r, span[:, None], f) for r, f in updates),
        ]

    empty = (
        tf.zeros([room, beams]),
        tf.zeros([room, beams, 3], tf.int32),
        tf.zeros([room, beams, 3]),
    )
    count = tf.reduce_sum(tf.cast(wanted, tf.int32))
    _, *results = tf.while_loop(lambda start, *_: start < count, search_block, [0, *empty])

    scores, words, log_probs = (tf.gather(result, places) for result in results)
    shape = [batch, slots * beams]
    subjects, objects, predicates = tf.unstack(tf.reshape(words, [*shape, 3]), axis=-1)
    probabilities = tf.exp(tf.reshape(log_probs, [*shape, 3]))
    return Triples(
        log_prob=tf.reshape(tf.where(wanted[:, None], scores, NOTHING), shape),
        subject_proposals=tf.repeat(initial.subject_proposals, beams, axis=1),
        object_proposals=tf.repeat(initial.object_proposals, beams, axis=1),
        subjects=subjects,
        predicates=predicates,
        objects=objects,
        subject_scores=probabilities[..., 0],
        predicate_scores=probabilities[..., 2],
        object_scores=probabilities[..., 1],
    )


def search(
    subject_gates: tf.Tensor,
    object_gates: tf.Tensor,
    language: Language,
    beams: int,
    scoring: Scoring,
    choices: Choices,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """For P pairs: scores [P, beams]; words and their log probabilities, each [P, beams, 3].

    The three are in the LSTM's order: subject, object, predicate. `choices.named` are [P, 2].
    """
    vocabulary = tf.range(language.word_gates.shape[0])
    gates, cell = (subject_gates + language.start_gates)[:, None], 0.0
    totals = tf.zeros_like(subject_gates[:, :1])
    words: list[tf.Tensor] = []
    log_probs: list[tf.Tensor] = []
    steps = language.entity_logits, language.entity_logits, language.predicate_logits
    for step, logits in enumerate(steps):
        hidden, cell = lstm_step(gates, cell)
        options = logits(hidden)
        # Not log_softmax, which XLA's CPU backend fuses with the product into a slower one.
        options = tf.maximum(options - tf.reduce_logsumexp(options, -1, keepdims=True), LOG_FLOOR)
        allowed = choices.predicates if step == 2 else choices.objects
        if choices.named and step < 2:
            name, options = (each[:, step, None, None] for each in choices.named)
            allowed, options = vocabulary == name, tf.maximum(options, LOG_FLOOR)
        options = tf.where(allowed, totals[..., None] + options, NOTHING)
        # The best extensions are among the words whose own best is best: a much shorter search.
        _, shortlist = tf.math.top_k(tf.reduce_max(options, 1), min(beams, vocabulary.shape[0]))
        extended, parents, word = best(tf.gather(options, shortlist, axis=2, batch_dims=1), beams)
        word = take(shortlist, word)

        # Every beam goes on from its own parent.
        words = [*(take(past, parents) for past in words), word]
        log_probs = [*(take(past, parents) for past in log_probs), extended - take(totals, parents)]
        totals, cell = extended, take(cell, parents)
        gates = take(hidden @ language.hidden_kernel, parents) + tf.gather(
            language.word_gates, word
        )
        if step == 0:
            gates += object_gates[:, None]

    scores = totals
    if scoring != Scoring(words=1, real=0):
        logit = language.triple_logit(lstm_step(gates, cell)[0])[..., 0]
        real = tf.maximum(tf.math.log_sigmoid(logit), LOG_FLOOR)
        # With fewer triples of words than beams, the spare beams hold nothing.
        scores = tf.where(totals > NOTHING, scoring.words * totals + scoring.real * real, NOTHING)
    return scores, tf.stack(words, -1), tf.stack(log_probs, -1)


def reread(
    ranked: Triples, subject_gates: tf.Tensor, object_gates: tf.Tensor, language: Language
) -> list[tf.Tensor]:
    """The logits [B, T, V] that chose each triple's subject, predicate and object."""

    def after(hidden: tf.Tensor, word: tf.Tensor) -> tf.Tensor:
        return product(hidden, language.hidden_kernel) + tf.gather(language.word_gates, word)

    first, cell = lstm_step(subject_gates + language.start_gates, 0.0)
    second, cell = lstm_step(after(first, ranked.subjects) + object_gates, cell)
    third, _ = lstm_step(after(second, ranked.objects), cell)
    entity, predicate = language.entity_logits, language.predicate_logits
    return [entity(first), predicate(third), entity(second)]
