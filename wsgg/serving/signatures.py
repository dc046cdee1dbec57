"""The SavedModel's signatures: any batch in, padded to the few shapes that XLA compiles."""

import functools

import tensorflow as tf

from wsgg.data import detections, records
from wsgg.data.batches import PROPOSAL_SIZES, Proposals
from wsgg.decoding import outputs
from wsgg.models.base.decoder import BaseDecoder
from wsgg.utils import limits

Outputs = dict[str, tf.Tensor]


class Signatures(tf.Module):
    def __init__(self, decoder: BaseDecoder, max_proposals: int, jit_compile: bool = True) -> None:
        super().__init__()
        self._decoder, self._most = decoder, max_proposals
        self._detected = decoder.model.detected
        self._width = decoder.model.feature_width - detections.WIDTH * self._detected
        # The signatures read only the decoder's. The others make the export the whole model.
        self.decoder_weights = decoder.variables
        self.model_weights = {name: w.value for name, w in decoder.model.named_weights().items()}

        arrays = [
            tf.TensorSpec([None, None, 4], tf.float32, "proposal_boxes"),
            tf.TensorSpec([None, None, self._width], tf.float32, "proposal_features"),
            tf.TensorSpec([None], tf.int32, "num_proposals"),
        ]
        examples = [tf.TensorSpec([None], tf.string, "examples")]
        function = functools.partial(tf.function, autograph=False)
        joined = decoder.model.batch_spec().proposals
        named = [*joined, tf.TensorSpec([None, None], tf.int32)]
        self._compiled, self._compiled_named = (
            function(self._decode, input_signature=inputs, jit_compile=jit_compile)
            for inputs in (joined, named)
        )
        # For records and photos, whose reader has joined the detector's columns to the features.
        self.serve_joined = function(self._serve, input_signature=joined)
        self.serve_named = function(self._serve, input_signature=named)  # SGCls and PredCls
        if self._detected:
            arrays += [
                tf.TensorSpec([None, None], tf.string, "proposal_labels"),
                tf.TensorSpec([None, None], tf.float32, "proposal_scores"),
            ]
        serve = self._serve_detected if self._detected else self._serve
        self.serve = function(serve, input_signature=arrays)
        self.serve_examples = function(self._serve_examples, input_signature=examples)

    def _serve(
        self,
        proposal_boxes: tf.Tensor,
        proposal_features: tf.Tensor,
        num_proposals: tf.Tensor,
        names: tf.Tensor | None = None,
    ) -> Outputs:
        """With `names`, which the decoder describes, no box is left out."""
        images, given = tf.unstack(tf.shape(proposal_boxes)[:2], 2)
        same = tf.reduce_all(tf.shape(proposal_features)[:2] == [images, given])
        same &= tf.size(num_proposals) == images
        _need(same, f"the inputs must be B x N x 4, B x N x {self._width} and B")
        within = (num_proposals >= 0) & (num_proposals <= given)
        _need(tf.reduce_all(within), "num_proposals must be from 0 to N")

        rows, most, decode = [proposal_boxes, proposal_features], self._most, self._compiled
        if names is not None:
            rows, most, decode = [*rows, names], limits.CANDIDATES, self._compiled_named
        traced = decode.get_concrete_function().structured_outputs
        results, finite = tf.map_fn(
            lambda piece: decode(*piece[1:3], piece[0], *piece[3:]),
            self._in_pieces(tf.minimum(num_proposals, most), rows, most),
            parallel_iterations=1,
            fn_output_signature=tf.nest.map_structure(tf.type_spec_from_value, traced),
        )
        _need(tf.reduce_all(finite), "the proposals' boxes, features and scores must be finite")
        joined = {n: tf.reshape(value, [-1, *value.shape[2:]]) for n, value in results.items()}
        words = tf.constant(self._decoder.vocabulary.words)
        return outputs.with_words({name: value[:images] for name, value in joined.items()}, words)

    def _serve_detected(
        self,
        proposal_boxes: tf.Tensor,
        proposal_features: tf.Tensor,
        num_proposals: tf.Tensor,
        proposal_labels: tf.Tensor,
        proposal_scores: tf.Tensor,
    ) -> Outputs:
        shapes = tf.stack([tf.shape(proposal_labels), tf.shape(proposal_scores)])
        same = tf.reduce_all(shapes == tf.shape(proposal_features)[:2])
        _need(same, "proposal_labels and proposal_scores must be B x N")
        joined = detections.join_tensors(proposal_features, proposal_labels, proposal_scores)
        return self._serve(proposal_boxes, joined, num_proposals)

    def _in_pieces(self, counts: tf.Tensor, rows: list[tf.Tensor], most: int) -> list[tf.Tensor]:
        """`counts` [B] and each of `rows` [B, N, ...], with a first axis over pieces.

        A piece has 1, 8 or 32 images, and N is one of PROPOSAL_SIZES or `most`.
        """
        sizes = sorted({min(size, most) for size in PROPOSAL_SIZES})
        images, used = tf.size(counts), _largest(counts)
        tier = tf.searchsorted(sizes, used[None])[0]
        size = tf.gather(sizes, tier)
        each = tf.where(images >= 32, 32, tf.where(images >= 8, 8, 1))
        each = tf.minimum(each, tf.gather([self._decoder.batch_size(n) for n in sizes], tier))
        pieces = tf.maximum((images + each - 1) // each, 1)
        more_images = [0, pieces * each - images]

        def split(values: tf.Tensor) -> tf.Tensor:
            padding = [more_images, [0, size - used], [0, 0]][: len(values.shape)]
            padded = tf.pad(values[:, :used], padding)
            return tf.reshape(padded, [pieces, each, size, *values.shape[2:]])

        return [tf.reshape(tf.pad(counts, [more_images]), [pieces, each]), *map(split, rows)]

    def _decode(
        self,
        boxes: tf.Tensor,
        features: tf.Tensor,
        counts: tf.Tensor,
        names: tf.Tensor | None = None,
    ) -> tuple[Outputs, tf.Tensor]:
        """Also returns whether all that isn't padding is finite."""
        real = (tf.range(tf.shape(boxes)[1]) < counts[:, None])[..., None]
        boxes, features = tf.where(real, boxes, 0.0), tf.where(real, features, 0.0)
        finite = tf.math.is_finite(tf.reduce_sum(boxes) + tf.reduce_sum(features))
        listed = self._decoder.listed(Proposals(boxes, features, counts), names)
        return outputs.numeric(listed, boxes), finite

    def _serve_examples(self, examples: tf.Tensor) -> Outputs:
        sides = records.box_keys(records.PROPOSAL)
        fields = {key: tf.io.RaggedFeature(tf.float32) for key in [*sides, records.FEATURE]}
        if self._detected:
            fields[records.LABEL] = tf.io.RaggedFeature(tf.string)
            fields[records.SCORE] = tf.io.RaggedFeature(tf.float32)
        fields[records.N_PROPOSAL] = tf.io.FixedLenFeature([], tf.int64, default_value=0)
        parsed = tf.io.parse_example(examples, fields)
        counts = tf.cast(parsed[records.N_PROPOSAL], tf.int32)
        size = tf.minimum(_largest(counts), self._most)

        def padded(key: str, each: int) -> tf.Tensor:
            whole = tf.reduce_all(parsed[key].row_lengths() == counts * each)
            _need(whole, f"{key} must have {each} x {records.N_PROPOSAL} numbers")
            rows = parsed[key].to_tensor(shape=tf.stack([tf.size(examples), size * each]))
            return tf.reshape(rows, [tf.size(examples), size, each])

        boxes = tf.concat([padded(side, 1) for side in sides], -1)
        more = [padded(key, 1)[..., 0] for key in (records.LABEL, records.SCORE) if self._detected]
        return self.serve(
            boxes, padded(records.FEATURE, self._width), tf.minimum(counts, size), *more
        )


def _largest(counts: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(tf.concat([counts, [0]], 0))


def _need(condition: tf.Tensor, message: str) -> None:
    tf.raw_ops.Assert(condition=condition, data=[message])
