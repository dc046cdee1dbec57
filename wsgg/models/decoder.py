"""WSSGG as it predicts: proposals to ranked triples, over one vocabulary, with no text."""

import math

import numpy as np
import tensorflow as tf

from wsgg.boxes import pairwise_iou
from wsgg.data.batches import Proposals
from wsgg.decoding import beam, constraint, duplicates, nms, triples
from wsgg.decoding.ranking import NOTHING, Detections, Triples, repeats, take
from wsgg.layers.linear import Affine, product
from wsgg.models.base_decoder import Decoded, FoldedDecoder, WordLogits
from wsgg.models.cap2sg import Cap2SG
from wsgg.protos.model_pb2 import CommonSenseOptions


class Decoder(FoldedDecoder):
    model: Cap2SG

    def __call__(
        self, proposals: Proposals, names: tf.Tensor | None = None, constrained: bool = False
    ) -> Decoded:
        options, weights, dtype = self.model.options, self._weights, self.model.feature_dtype
        boxes, features, counts = proposals.boxes, self._features(proposals), proposals.counts
        iou = pairwise_iou(boxes, boxes, tf)
        real = tf.range(tf.shape(boxes)[1]) < counts[:, None]

        def probabilities(head: str, words: np.ndarray) -> tf.Tensor:
            counted = real[..., None] & words
            return tf.where(counted, tf.nn.softmax(weights[head](features, dtype)), 0.0)

        suppression, relation = options.detection_options.post_process, options.relation_options
        of_objects, named = probabilities("detection", self.is_object), None
        if names is None:
            detections = nms.detect(
                of_objects,
                iou,
                score_threshold=suppression.score_thresh,
                iou_threshold=suppression.iou_thresh,
                per_word=suppression.max_size_per_class,
                total=suppression.max_total_size,
            )
        else:
            named = self.one_name_each(tf.math.log(of_objects), names)
            scores = tf.where(real, tf.exp(named[1]), NOTHING)
            scores, rows = tf.math.top_k(scores, tf.shape(scores)[1])
            detections = Detections(rows, take(named[0], rows), scores)
        if constrained and self.model.sequential and names is None:
            # The LSTM names a pair anew, so a proposal's other names would only take up room.
            is_second = repeats(detections.proposals[:, :, None] == detections.proposals[:, None])
            detections = detections._replace(scores=tf.where(is_second, NOTHING, detections.scores))
        initial = triples.search(
            detections,
            probabilities("as_subject", self.is_predicate),
            probabilities("as_object", self.is_predicate),
            threshold=relation.relation_threshold,
            per_pair=1 if constrained else relation.relation_max_size_per_class,
            total=relation.relation_max_total_size,
        )
        if not self.model.sequential:
            return Decoded(detections, initial, initial)

        lstm = options.common_sense_options
        visual_gates = product(features, weights["visual_kernel"], dtype)
        choices = beam.Choices(self.is_object, self.is_predicate, named)
        refined = beam.refine(
            initial, visual_gates, weights["language"], lstm.beam_size, _scoring(lstm), choices
        )
        if constrained:
            refined = constraint.best_beams(refined, lstm.beam_size)
        final = duplicates.best_distinct(refined, iou, lstm.relation_max_total_size)
        return Decoded(detections, initial, final)

    def word_logits(
        self, proposals: Proposals, ranked: Triples, names: tf.Tensor | None = None
    ) -> WordLogits:
        weights, dtype = self._weights, self.model.feature_dtype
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

    def _largest(self, proposals: int) -> int:
        options = self.model.options
        triples = options.relation_options.relation_max_total_size
        return max(triples, options.detection_options.post_process.max_total_size) ** 2

    def _features(self, proposals: Proposals) -> tf.Tensor:
        if not self.model.hidden:
            return proposals.features
        return tf.nn.relu6(self._weights["hidden"](proposals.features, self.model.feature_dtype))

    def _fold(self) -> dict:
        model, words = self.model, self.model.words.lookup(self._other)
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
