"""Runs a model over a reader's records, on one device, for its recall and its losses."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

import tensorflow as tf

from wsgg.data.batches import Batch, Proposals
from wsgg.data.reader import Reader, TextBatches
from wsgg.data.records import Record
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.evaluation.recall import Recall
from wsgg.layers.dropout import Dropout
from wsgg.layers.losses import Mean
from wsgg.models.decoder import Decoder
from wsgg.progress import counted
from wsgg.serving import outputs
from wsgg.training.step import batch_spec, compiled

_SAMPLES = 4


class Evaluation(NamedTuple):
    metrics: dict[str, float]  # by the original's names
    annotated_images: int
    samples: list[tuple[BoxedTriples, BoxedTriples]]  # predictions and annotations

    def __str__(self) -> str:
        def both(prefix: str) -> str:
            name = f"metrics/{prefix}scene_graph_per_image_recall@"
            return " / ".join(f"{100 * self.metrics[f'{name}{k}']:.2f}%" for k in (50, 100))

        if not self.annotated_images:
            return "without recall, as no image has boxed triples"
        images = f"{self.annotated_images} annotated images"
        return f"per-image R@50 / R@100 {both('')} (initial triples {both('initial_')}), {images}"


class Evaluator:
    def __init__(self, decoder: Decoder, reader: Reader) -> None:
        self.decoder, self.reader = decoder, reader
        self._spec = batch_spec(decoder.model.feature_width)
        self._words = tf.constant(decoder.vocabulary.words)
        self._decode = compiled(self.decode, input_signature=[self._spec.proposals])
        self._batch_losses = compiled(self._losses_of, input_signature=[self._spec])
        self._text: TextBatches | None = None
        # Whatever the config's batch_size, which changes no result.
        self._images = min(decoder.batch_size(reader.options.max_n_proposal), len(reader))
        reader.proposals(reader.record(0))  # Records of the wrong kind are refused now.

    def decode(self, proposals: Proposals) -> list[dict[str, tf.Tensor]]:
        _, initial, final = self.decoder(proposals)
        return [outputs.numeric(triples, proposals.boxes) for triples in (initial, final)]

    def recall(self) -> Evaluation:
        before, after = Recall(), Recall()
        samples: list[tuple[BoxedTriples, BoxedTriples]] = []
        for record, initial, final in counted(self._predictions(), len(self.reader)):
            annotations = record.annotations()
            before.add(annotations, initial)
            after.add(annotations, final)
            if annotations.words and len(samples) < _SAMPLES:
                samples.append((final, annotations))
        metrics = {f"metrics/initial_{name}": value for name, value in before.result().items()}
        metrics |= {f"metrics/{name}": value for name, value in after.result().items()}
        metrics["metrics/accuracy"] = metrics["metrics/scene_graph_per_image_recall@100"]
        return Evaluation(metrics, after.annotated_images, samples)

    def losses(self) -> dict[str, float]:
        """Weighted, without dropout, over the predicted vocabulary. None if there is no text."""
        model = self.decoder.model
        parse = model.options.parse_attribute_in_evaluation
        self._text = self._text or TextBatches(
            self.reader, self.decoder.vocabulary, parse, self._images, seed=0
        )
        if not self._text.sample_has_known_words:
            return {}
        sums: dict[str, tf.Tensor] = collections.defaultdict(lambda: tf.zeros(2))
        spans = self.reader.spans(self._images)
        for batch in self.reader.prefetch(self._text.unshuffled, spans, self._images):
            for name, loss in self._batch_losses(batch).items():
                sums[name] += loss
        losses = {n: model.loss_weight(n) * float(Mean(*both).value()) for n, both in sums.items()}
        losses["regularization"] = float(model.regularization())
        return losses | {"total": sum(losses.values())}

    def _losses_of(self, batch: Batch) -> dict[str, tf.Tensor]:
        model = self.decoder.model
        other = model.other_words(self.decoder.vocabulary)
        losses = model(batch, dropout=Dropout(), other=other).losses
        return {name: tf.stack(loss) for name, loss in losses.items() if model.loss_weight(name)}

    def _predictions(self) -> Iterator[tuple[Record, BoxedTriples, BoxedTriples]]:
        self._decode.get_concrete_function()  # Traced here, not by several threads at once.
        for records, stages in self.reader.decode(self._decode, self._images):
            stages = [outputs.with_words(stage, self._words) for stage in stages]
            yield from zip(records, *map(outputs.by_image, stages), strict=False)
