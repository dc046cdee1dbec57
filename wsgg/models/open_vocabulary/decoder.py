"""The open-vocabulary model as it predicts: the whole ranked list, and the one for people."""

import logging
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.data.roles import Role
from wsgg.data.vocabulary import Vocabulary
from wsgg.decoding.ranking import NOTHING, Triples, best, repeats, take, take_cells
from wsgg.layers.dropout import Dropout
from wsgg.layers.linear import product
from wsgg.layers.tracing import once_per_graph
from wsgg.models.base.decoder import Decoded
from wsgg.models.base.pair_decoder import NamedPairs, PairDecoder
from wsgg.models.open_vocabulary import attributes, names, predicates, telling
from wsgg.models.open_vocabulary.pairs import End, Ends
from wsgg.utils import limits
from wsgg.utils.boxes import pairwise_iou
from wsgg.utils.errors import UserError

if TYPE_CHECKING:
    from wsgg.models.open_vocabulary.model import NamedBoxes, OpenVocabularyModel, Related

_log = logging.getLogger(__name__)
_SAME_THING, _SAME_BOX = 0.5, 0.9  # IoU, of two boxes with one name and with any
_UNLIKELY = -5.0  # for a relation of a box with itself


class OpenDecoder(PairDecoder):
    """Any objects' names, and any predicates that are known in some inflection."""

    model: OpenVocabularyModel
    folded: list[Ends]

    def __init__(self, model: OpenVocabularyModel, vocabulary: Vocabulary) -> None:
        lists, is_object = model.vocabularies, vocabulary.may_be(Role.OBJECT)
        self.vectors = tf.constant(vocabulary.vectors.astype(np.float32) * is_object[:, None])
        self.trained_ids = np.array(list(map(lists["names"].id, vocabulary.words)), np.int32)
        rows = list(map(lists["rarities"].id, vocabulary.words))
        self.rarities = lists["rarities"].vectors[rows, 0].astype(np.float32)
        self.attributes = lists["attributes"].words if len(lists["attributes"]) > 1 else ()
        super().__init__(model, vocabulary)

        asked = np.flatnonzero(self.is_predicate)
        starters, forms, trained = (lists[n].words[1:] for n in ("starters", "forms", "predicates"))
        shares = predicates.asked_for(
            starters, forms, trained, [vocabulary.words[n] for n in asked]
        )
        self._shares = np.pad(shares, [(0, 0), (1, 0)])
        self._columns = np.cumsum(self.is_predicate) * self.is_predicate  # of each word, in those
        self.is_predicate = self._shares[:, self._columns].sum(axis=0) > 0
        unknown = [vocabulary.words[row] for row in asked if not self.is_predicate[row]]
        if len(unknown) == len(asked):
            raise UserError(f"the model knows none of the predicates, such as {unknown[0]!r}")
        unknown = [word for word in unknown if word in vocabulary.roles]
        if unknown and not model.is_baseline:
            _log.warning("It can't predict, unless it is trained on them: %s", ", ".join(unknown))

    def fold(self) -> list[Ends]:
        """What each word adds to a pair."""
        return self.model.ends(self.vectors, Dropout())

    @once_per_graph
    def name_boxes(self, proposals: Proposals) -> NamedBoxes:
        """The model's own names and attributes for each box."""
        return self.model.name_boxes(proposals, Dropout())

    @once_per_graph
    def name_logits(self, proposals: Proposals) -> tuple[tf.Tensor, names.Seen]:
        """[B, N, V]: the logits of the words as each box's name, and the detector's own answer.

        A word that training never saw keeps the detector's answer. Only where the detector prefers
        a trained word does it sink with that, so that a shoe that nobody mentions is no boot.
        """
        seen = names.detect(proposals, self.vectors)
        if not self.model.has_learnt:
            return seen.prior, seen
        named = self.name_boxes(proposals)
        added = named.logits - named.seen.prior
        rival, which = tf.math.top_k(named.seen.logits, 1)
        sunk = tf.minimum(tf.gather(added, which, batch_dims=2), 0.0)
        untrained = tf.where(seen.logits < rival, sunk, 0.0)
        added = tf.where(
            self.trained_ids > 0, tf.gather(added, self.trained_ids, axis=2), untrained
        )
        return tf.where(seen.logits > names.ABSENT, seen.prior + added, names.ABSENT), seen

    def name_log_probs(self, proposals: Proposals) -> tf.Tensor:
        """log P(a description names the box so), [B, N, V]."""
        return tf.math.log_sigmoid(self.name_logits(proposals)[0])

    @once_per_graph
    def candidates(
        self, proposals: Proposals, names: tf.Tensor | None
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The likeliest named boxes, without those that repeat a better one of their name."""
        if names is not None:
            return super().candidates(proposals, names)
        count, usable = self.model.options.candidates, proposals.real()[..., None] & self.is_object
        log_probs = tf.where(usable, self.name_log_probs(proposals), NOTHING)
        scores, rows, words = best(log_probs, 3 * count)
        boxes = take(proposals.boxes, rows)
        same = (pairwise_iou(boxes, boxes, tf) > _SAME_THING) & (words[..., None] == words[:, None])
        scores, kept = tf.math.top_k(tf.where(repeats(same), NOTHING, scores), count)
        return scores, take(rows, kept), take(words, kept)

    @once_per_graph
    def all_related(self, proposals: Proposals, rows: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        """The log rate of triples on every two candidates, [B, C, C]."""
        each = self.end(proposals, rows, words)
        rates = self.model.relate(self.folded, *each.crossed(each), Dropout()).rate
        return rates + tf.where(
            pairwise_iou(each.boxes, each.boxes, tf) > _SAME_BOX, _UNLIKELY, 0.0
        )

    def related(self, proposals: Proposals, pairs: NamedPairs) -> tf.Tensor:
        """The same for some pairs, [B, T]."""
        return self.relate(proposals, pairs).rate

    def predicate_logits(self, proposals: Proposals, pairs: NamedPairs) -> tf.Tensor:
        """log P(predicate | pair), [B, T, V]."""
        return tf.maximum(self.predicate_log_probs(proposals, pairs), -30.0)

    def predicate_log_probs(self, proposals: Proposals, pairs: NamedPairs) -> tf.Tensor:
        """Not scaled to add up to 1: if only "riding" is asked for, a man doesn't ride his hat."""
        return self.as_words(self.relate(proposals, pairs).outcomes)

    def as_words(self, outcomes: tf.Tensor) -> tf.Tensor:
        """From the probabilities of the model's outcomes [B, T, O] to log P(word), [B, T, V]."""
        shares = tf.clip_by_value(product(outcomes, tf.constant(self._shares)), 1e-9, 1.0)
        log_probs = tf.gather(tf.math.log(shares), self._columns, axis=2)
        return tf.where(self.is_predicate, log_probs, NOTHING)

    def __call__(
        self, proposals: Proposals, names: tf.Tensor | None = None, constrained: bool = False
    ) -> Decoded:
        """Ranks by how often each triple would be told, and scores the chance that it is at all."""
        decoded = super().__call__(proposals, names, constrained)
        rates = decoded.final.log_prob
        chances = tf.math.log(-tf.math.expm1(-tf.exp(tf.maximum(rates, -15.0))))
        final = decoded.final._replace(log_prob=tf.where(rates > -15, chances, rates))
        return decoded._replace(initial=final, final=final)

    def readable(self, proposals: Proposals, names: tf.Tensor | None = None) -> Triples | None:
        """See telling.py. Boxes that are given are taken as they are, in the first list."""
        return telling.triples(self, proposals) if names is None else None

    def describe(self, proposals: Proposals, rows: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        """See attributes.py."""
        return attributes.told(self, proposals, rows, words)

    def likeness(self, words: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
        """The cosines [B, K, L] of words [B, K] with vectors [L, W], beyond what names share."""
        own, theirs = (
            tf.math.l2_normalize(tf.subtract(each, self.model.starters.centre), -1)
            for each in (self.vectors, others)
        )
        return product(tf.gather(own, words), tf.transpose(theirs))

    def largest_tensor(self, proposals: int) -> int:
        """The size of an image's largest tensor: most often every two candidates' states."""
        candidates = max(self.model.options.candidates, min(proposals, limits.CANDIDATES))
        return max(
            candidates**2 * self.model.options.starter_units, super().largest_tensor(proposals)
        )

    def end(self, proposals: Proposals, rows: tf.Tensor, words: tf.Tensor) -> End:
        """These proposals with these names, each [B, K], as the model's pairs take them."""
        logits, seen = self.name_logits(proposals)
        own = (take_cells(each, rows, words) for each in (logits, seen.logits))
        return End.of(words, take(proposals.boxes, rows), *own)

    def relate(self, proposals: Proposals, pairs: NamedPairs) -> Related:
        """What the model makes of some pairs."""
        ends = self.end(proposals, *pairs[:2]), self.end(proposals, *pairs[2:])
        return self.model.relate(self.folded, *ends, Dropout())
