"""The SavedModel's signatures: any batch in, padded to the few shapes that XLA compiles."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from wsgg.data import batches, record_parser
from wsgg.data.batches import Proposals
from wsgg.decoding import outputs
from wsgg.decoding.ranking import Triples
from wsgg.models.base.decoder import BaseDecoder
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.utils import limits

Tensors = dict[str, tf.Tensor]
_function = functools.partial(tf.function, autograph=False)


class Stages(tf.Module):
    """A prediction as three functions, of which XLA can compile only the second.

    An export keeps them apart, so that whoever loads it can have that one compiled.
    """

    def __init__(self, cut: Any, decode: Any, join: Any) -> None:
        super().__init__()
        self.cut = cut  # the inputs to a list of tensors of pieces, and the number of images
        self.decode = decode  # one piece to numbers
        self.join = join  # all pieces' numbers, and the number of images, to the outputs


def chained(stages: Any, jit_compile: bool) -> Any:
    """One tf.function of `Stages`, which may come from an export."""
    decode = stages.decode
    if jit_compile:
        specs = stages.decode.input_signature
        decode = _function(lambda *piece: stages.decode(*piece), specs, jit_compile=True)

    def run(*inputs: tf.Tensor) -> Tensors:
        pieces, images = stages.cut(*inputs)
        traced = decode.get_concrete_function().structured_outputs
        numbers = tf.map_fn(
            lambda piece: decode(*piece),
            pieces,
            parallel_iterations=1,
            fn_output_signature=tf.nest.map_structure(tf.type_spec_from_value, traced),
        )
        return stages.join(numbers, images)

    return _function(run, stages.cut.input_signature)


class Signatures(tf.Module):
    """A decoder's functions as they are exported. docs/formats.md has their inputs and outputs.

    `plain` takes the tensors of `Proposals`; the last two only if the model reads detections.
    `named` takes each box's name [B, N] before those, for SGCls and PredCls.
    """

    def __init__(self, decoder: BaseDecoder) -> None:
        super().__init__()
        self._decoder, model = decoder, decoder.model
        self._records = CaptionGraphReader(
            feature_dimensions=model.feature_width,
            max_n_proposal=model.reader_options.max_n_proposal,
            detections=model.reader_options.detections,
        )
        # An export saves what these attributes hold.
        self.decoder_weights, self.label_lookup = decoder.variables, model.label_lookup
        self.model_weights = {name: weight.value for name, weight in model.named_weights().items()}

        keys = "proposal_boxes proposal_features num_proposals proposal_labels proposal_scores"
        specs = zip(Proposals.spec(model.feature_width, tf.string), keys.split(), strict=True)
        inputs = [tf.TensorSpec.from_spec(spec, key) for spec, key in specs]
        inputs = inputs if self._records.detections else inputs[:3]
        names, piece = tf.TensorSpec([None, None], tf.int32), list(model.batch_spec().proposals)
        self.plain = Stages(
            _function(lambda *given: self._cut(None, *given), inputs),
            _function(self._decode, piece),
            _function(self._join),
        )
        self.named = Stages(
            _function(self._cut, [names, *inputs]),
            _function(self._decode, [*piece, names]),
            _function(self._join),
        )

    def of_examples(self, serve: Callable[..., Tensors]) -> Any:
        """From `chained(self.plain)`, the signature that takes serialized records."""

        def serve_examples(examples: tf.Tensor) -> Tensors:
            parsed = record_parser.parse_proposals(examples, self._records, tf.size(examples))
            return serve(*parsed[: len(self.plain.cut.input_signature)])

        return _function(serve_examples, [tf.TensorSpec([None], tf.string, "examples")])

    def _cut(self, names: tf.Tensor | None, *inputs: tf.Tensor) -> tuple[list, tf.Tensor]:
        """With `names`, which the decoder describes, no box is left out."""
        proposals = self._proposals(*inputs)
        if names is None:
            pieces = self._in_pieces((proposals,), self._records.max_n_proposal)
        else:
            pieces = self._in_pieces((proposals, names), limits.CANDIDATES)
        return tf.nest.flatten(pieces), tf.size(proposals.counts)

    def _join(self, numbers: tuple[Tensors, tf.Tensor], images: tf.Tensor) -> Tensors:
        results, finite = numbers
        _need(finite, "the proposals' boxes, features and scores must be finite")
        joined = {n: tf.reshape(value, [-1, *value.shape[2:]]) for n, value in results.items()}
        joined = {name: value[:images] for name, value in joined.items()}
        words, attributes = self._decoder.vocabulary.words, self._decoder.attributes
        return outputs.with_words(joined, tf.constant(words), tf.constant(attributes, tf.string))

    def _proposals(
        self, boxes: tf.Tensor, features: tf.Tensor, counts: tf.Tensor, *detections: tf.Tensor
    ) -> Proposals:
        """The inputs, checked, as the model takes them."""
        shape = tf.shape(boxes)[:2]
        same = tf.reduce_all(tf.shape(features)[:2] == shape) & (tf.size(counts) == shape[0])
        width = self._records.feature_dimensions
        _need(same, f"the inputs must be B x N x 4, B x N x {width} and B")
        _need((counts >= 0) & (counts <= shape[1]), "num_proposals must be from 0 to N")
        for each in detections:
            _need(tf.shape(each) == shape, "proposal_labels and proposal_scores must be B x N")
        labels, scores = detections or (None, tf.fill(shape, batches.UNKNOWN_SCORE))
        return self._decoder.model.with_label_ids(
            Proposals(boxes, features, counts, labels, scores)
        )

    def _in_pieces(self, inputs: tuple, most: int) -> tuple:
        """Each tensor of `inputs`, [B] or [B, N, ...], with a first axis over pieces of the batch.

        A piece has 1, 8 or 32 images, and each keeps at `most` so many proposals.
        """
        sizes, counts = batches.proposal_sizes(most), tf.minimum(inputs[0].counts, most)
        images, used = tf.size(counts), tf.reduce_max(tf.concat([counts, [0]], 0))
        tier = tf.searchsorted(sizes, used[None])[0]
        size = tf.gather(sizes, tier)
        each = tf.where(images >= 32, 32, tf.where(images >= 8, 8, 1))
        each = tf.minimum(each, tf.gather([self._decoder.batch_size(n) for n in sizes], tier))
        pieces = tf.maximum((images + each - 1) // each, 1)
        more_images = [0, pieces * each - images]

        def split(values: tf.Tensor) -> tf.Tensor:
            if len(values.shape) == 1:
                return tf.reshape(tf.pad(counts, [more_images]), [pieces, each])
            padding = [more_images, [0, size - used], [0, 0]][: len(values.shape)]
            padded = tf.pad(values[:, :used], padding)
            return tf.reshape(padded, [pieces, each, size, *values.shape[2:]])

        return tf.nest.map_structure(split, inputs)

    def _decode(self, *piece: tf.Tensor) -> tuple[Tensors, tf.Tensor]:
        """Takes `Proposals` and any names. Also returns whether all but padding is finite."""
        count = len(Proposals._fields)
        proposals, names = Proposals(*piece[:count]), piece[count] if piece[count:] else None
        real = proposals.real()
        boxes, features = (tf.where(real[..., None], each, 0.0) for each in proposals[:2])
        scores = tf.where(real, proposals.scores, 0.0)
        finite = tf.math.is_finite(sum(map(tf.reduce_sum, (boxes, features, scores))))
        proposals = proposals._replace(boxes=boxes, features=features, scores=scores)
        results = self._numbers(proposals, self._decoder.listed(proposals, names))
        if readable := self._decoder.readable(proposals, names):
            second = self._numbers(proposals, readable)
            results |= {outputs.READABLE + name: value for name, value in second.items()}
        return results, finite

    def _numbers(self, proposals: Proposals, triples: Triples) -> Tensors:
        numbers = outputs.numeric(triples, proposals.boxes)
        for end in ("subject", "object") if self._decoder.attributes else ():
            named = numbers[f"{end}_proposal"], numbers[f"{end}_class"]
            numbers[f"{end}_attribute"] = self._decoder.describe(proposals, *named)
        return numbers


def _need(condition: tf.Tensor, message: str) -> None:
    tf.raw_ops.Assert(condition=tf.reduce_all(condition), data=[message])
