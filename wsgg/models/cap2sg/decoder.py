"""WSSGG as it predicts: proposals to ranked triples, over one vocabulary, with no text."""

import math
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.decoding import constraint
from wsgg.decoding.ranking import NOTHING, Detections, Triples, joined, repeats, take
from wsgg.layers.linear import Affine, product
from wsgg.models.base.decoder import Decoded, ModelDecoder, WordLogits
from wsgg.models.cap2sg import beam, duplicates, nms, triples
from wsgg.protos.cap2sg_pb2 import CommonSenseOptions
from wsgg.utils.boxes import pairwise_iou

if TYPE_CHECKING:
    from wsgg.models.cap2sg.model import Cap2SGModel


class Cap2SGDecoder(ModelDecoder):
    """Detections, then section 3.3's initial triples, then section 3.5's refined ones."""

    model: Cap2SGModel

    def __call__(
        self, proposals: Proposals, names: tf.Tensor | None = None, constrained: bool = False
    ) -> Decoded:
        """The detections, the initial triples and the refined ones: see `BaseDecoder`."""
        return self._decode(proposals, names, [constrained])[0]

    def both(self, proposals: Proposals, names: tf.Tensor | None = None) -> list[Decoded]:
        """Both results at once, so that the LSTM reads a pair that they share only once."""
        return self._decode(proposals, names, [False, True])

    def _decode(
        self, proposals: Proposals, names: tf.Tensor | None, constraints: list[bool]
    ) -> list[Decoded]:
        """A result for each of `constraints`. A pair that several have is searched once."""
        options, weights, dtype = self.model.options, self.folded, self.model.feature_dtype
        features, real = self._features(proposals), proposals.real()
        iou = pairwise_iou(proposals.boxes, proposals.boxes, tf)

        def probabilities(head: str, words: np.ndarray) -> tf.Tensor:
            counted = real[..., None] & words
            return tf.where(counted, tf.nn.softmax(weights[head](features, dtype)), 0.0)

        of_objects, named = probabilities("detection", self.is_object), None
        if names is None:
            detections = self._detect(of_objects, iou)
        else:
            named = self.one_name_each(tf.math.log(of_objects), names)
            scores = tf.where(real, tf.exp(named[1]), NOTHING)
            scores, rows = tf.math.top_k(scores, tf.shape(scores)[1])
            detections = Detections(rows, take(named[0], rows), scores)
        roles = [probabilities(head, self.is_predicate) for head in ("as_subject", "as_object")]
        initials = [self._relate(detections, roles, each) for each in constraints]
        if not self.model.sequential:
            return [Decoded(detections, initial, initial) for initial in initials]

        lstm = options.common_sense_options
        refined = beam.refine(
            joined(initials),
            product(features, weights["visual_kernel"], dtype),
            weights["language"],
            lstm.beam_size,
            _scoring(lstm),
            beam.Choices(self.is_object, self.is_predicate, named),
        )
        results, end = [], 0
        for initial, constrained in zip(initials, constraints, strict=True):
            end += initial.log_prob.shape[1] * lstm.beam_size
            beams = Triples(*(field[:, :end] for field in refined))
            beams = constraint.best_beams(beams, lstm.beam_size) if constrained else beams
            final = duplicates.best_distinct(beams, iou, lstm.relation_max_total_size)
            results.append(Decoded(detections, initial, final))
        return results

    def _detect(self, probabilities: tf.Tensor, iou: tf.Tensor) -> Detections:
        options = self.model.options.detection_options.post_process
        return nms.detect(
            probabilities,
            iou,
            score_threshold=options.score_thresh,
            iou_threshold=options.iou_thresh,
            per_word=options.max_size_per_class,
            total=options.max_total_size,
        )

    def _relate(self, detections: Detections, roles: list[tf.Tensor], constrained: bool) -> Triples:
        """The initial triples. `roles` are the two relation heads' probabilities."""
        options = self.model.options.relation_options
        if constrained and self.model.sequential:
            # The LSTM names a pair anew, so a proposal's other names would only take up room.
            is_second = repeats(detections.proposals[:, :, None] == detections.proposals[:, None])
            detections = detections._replace(scores=tf.where(is_second, NOTHING, detections.scores))
        return triples.search(
            detections,
            as_subject=roles[0],
            as_object=roles[1],
            threshold=options.relation_threshold,
            per_pair=1 if constrained else options.relation_max_size_per_class,
            total=options.relation_max_total_size,
        )

    def word_logits(
        self, proposals: Proposals, ranked: Triples, names: tf.Tensor | None = None
    ) -> WordLogits:
        """The LSTM's logits on each triple's words or, without one, the heads'."""
        weights, dtype = self.folded, self.model.feature_dtype
        features, ends = (
            self._features(proposals),
            (ranked.subject_proposals, ranked.object_proposals),
        )
        if self.model.sequential:
            gates = product(features, weights["visual_kernel"], dtype)
            seen = take(gates, ends[0]), take(gates, ends[1])
            return WordLogits(*beam.reread(ranked, *seen, weights["language"]))
        detection = weights["detection"](features, dtype)
        as_subject, as_object = (
            take(tf.nn.log_softmax(weights[head](features, dtype)), end)
            for head, end in zip(("as_subject", "as_object"), ends, strict=True)
        )
        predicates = tf.minimum(as_subject, as_object)
        return WordLogits(take(detection, ends[0]), predicates, take(detection, ends[1]))

    def largest_tensor(self, proposals: int) -> int:
        """The size of an image's table of every two detections or triples, or of its logits."""
        options = self.model.options
        triples = options.relation_options.relation_max_total_size
        detections = options.detection_options.post_process.max_total_size
        return max(max(triples, detections) ** 2, triples * len(self.vocabulary))

    def _features(self, proposals: Proposals) -> tf.Tensor:
        if not self.model.hidden:
            return proposals.features
        return tf.nn.relu6(self.folded["hidden"](proposals.features, self.model.feature_dtype))

    def fold(self) -> dict:
        """The heads and the LSTM, with the word vectors multiplied in."""
        model, words = self.model, self.model.words.lookup(self.other)
        last = model.options.detection_options.num_iterations - 1
        weights: dict = {
            "detection": words.scorer(
                model.heads[f"entity_detection_head_{last}"], "entity", math.inf
            ),
            "as_subject": words.scorer(model.heads["relation_subject"], "relation", math.inf),
            "as_object": words.scorer(model.heads["relation_object"], "relation", math.inf),
        }
        if model.hidden:
            weights["hidden"] = Affine.of(model.hidden)
        if lstm := model.sequential:
            weights["visual_kernel"], word_kernel, hidden_kernel = lstm.kernels()
            weights["language"] = beam.Language(
                start_gates=tf.convert_to_tensor(lstm.cell.bias),
                word_gates=words.vectors @ word_kernel + lstm.cell.bias,
                hidden_kernel=hidden_kernel,
                entity_logits=words.scorer(lstm.to_words, "entity", math.inf),
                predicate_logits=words.scorer(lstm.to_words, "relation", math.inf),
                triple_logit=Affine.of(lstm.to_logit),
            )
        return weights


def _scoring(options: CommonSenseOptions) -> beam.Scoring:
    return {
        options.REL_LANGUAGE_SCORE_ONLY: beam.Scoring(words=1, real=0),
        options.REL_RANKING_SCORE_ONLY: beam.Scoring(words=0, real=1),
        options.REL_MIXED_SCORE: beam.Scoring(words=1, real=options.ranking_score_weight),
    }[options.relation_scoring_method]
