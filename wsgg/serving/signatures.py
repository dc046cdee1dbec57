"""The SavedModel's signatures: any batch in, padded to the few shapes that XLA compiles."""

import functools

import tensorflow as tf

from wsgg.data import batches, record_parser
from wsgg.data.batches import Proposals
from wsgg.decoding import outputs
from wsgg.decoding.ranking import Triples
from wsgg.models.base.decoder import BaseDecoder
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.utils import limits

Tensors = dict[str, tf.Tensor]


class Signatures(tf.Module):
    """A decoder's functions as they are exported. docs/formats.md has their inputs and outputs.

    `serve` takes the tensors of `Proposals`; the last two only if the model reads detections.
    `serve_named` takes each box's name [B, N] before those, for SGCls and PredCls.
    `serve_examples` takes serialized records.
    """

    def __init__(self, decoder: BaseDecoder, jit_compile: bool = True) -> None:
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

        function = functools.partial(tf.function, autograph=False)
        names, with_ids = tf.TensorSpec([None, None], tf.int32), model.batch_spec().proposals
        self._compiled = function(self._decode, [with_ids], jit_compile=jit_compile)
        self._compiled_named = function(self._decode, [with_ids, names], jit_compile=jit_compile)

        keys = "proposal_boxes proposal_features num_proposals proposal_labels proposal_scores"
        specs = zip(Proposals.spec(model.feature_width, tf.string), keys.split(), strict=True)
        inputs = [tf.TensorSpec.from_spec(spec, key) for spec, key in specs]
        inputs = inputs if self._records.detections else inputs[:3]
        self.serve = function(self._serve, inputs)
        self.serve_named = function(self._serve_named, [names, *inputs])
        examples = tf.TensorSpec([None], tf.string, "examples")
        self.serve_examples = function(self._serve_examples, [examples])

    def _serve(self, *inputs: tf.Tensor) -> Tensors:
        return self._run(self._proposals(*inputs), None)

    def _serve_named(self, names: tf.Tensor, *inputs: tf.Tensor) -> Tensors:
        return self._run(self._proposals(*inputs), names)

    def _serve_examples(self, examples: tf.Tensor) -> Tensors:
        parsed = record_parser.parse_proposals(examples, self._records, tf.size(examples))
        return self.serve(*parsed[: len(self.serve.input_signature)])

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

    def _run(self, proposals: Proposals, names: tf.Tensor | None) -> Tensors:
        """With `names`, which the decoder describes, no box is left out."""
        inputs: tuple = (proposals,)
        decode, most = self._compiled, self._records.max_n_proposal
        if names is not None:
            decode, inputs, most = self._compiled_named, (proposals, names), limits.CANDIDATES
        traced = decode.get_concrete_function().structured_outputs
        results, finite = tf.map_fn(
            lambda piece: decode(*piece),
            self._in_pieces(inputs, most),
            parallel_iterations=1,
            fn_output_signature=tf.nest.map_structure(tf.type_spec_from_value, traced),
        )
        _need(finite, "the proposals' boxes, features and scores must be finite")
        images, words = tf.size(proposals.counts), tf.constant(self._decoder.vocabulary.words)
        joined = {n: tf.reshape(value, [-1, *value.shape[2:]]) for n, value in results.items()}
        joined = {name: value[:images] for name, value in joined.items()}
        return outputs.with_words(joined, words, tf.constant(self._decoder.attributes, tf.string))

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

    def _decode(
        self, proposals: Proposals, names: tf.Tensor | None = None
    ) -> tuple[Tensors, tf.Tensor]:
        """Also returns whether all that isn't padding is finite."""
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
