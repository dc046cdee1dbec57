"""Runs WSSGG over a reader's records, on one device, for its recall and its losses."""

import collections
import itertools
import logging
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from wsgg.data import tasks
from wsgg.data.batches import Batch, Proposals
from wsgg.data.reader import Reader, TextBatches
from wsgg.data.records import Record
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.decoding import outputs
from wsgg.layers.dropout import Dropout
from wsgg.metrics import printing
from wsgg.metrics.grounding_accuracy import GroundingAccuracy, node_boxes
from wsgg.metrics.recall import Recall, Words, text_triples
from wsgg.models.base.decoder import BaseDecoder
from wsgg.models.base.grounder import Grounder
from wsgg.models.base.model import compiled
from wsgg.models.cap2sg.losses import Mean
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.training.evaluation import Evaluation
from wsgg.utils.errors import UserError
from wsgg.utils.progress import counted

_log = logging.getLogger(__name__)
_SAMPLES = 4
_MANY_BOXES = 150  # annotated in one image
_STAGES = {"perception": "perception", "perception_nodes": "perception, by nodes", "glat": "GLAT"}


class Evaluator:
    def __init__(
        self,
        decoder: BaseDecoder,
        reader: Reader,
        training: CaptionGraphReader | None = None,
        grounding: bool = False,
    ) -> None:
        """Zero-shot recall needs the `training` records."""
        self.decoder, self.reader, self.model = decoder, reader, decoder.model
        self.identity: list[object] = [decoder.vocabulary.words, reader.files.paths, len(reader)]
        self.identity += [reader.options.max_n_proposal, *decoder.vocabulary.roles.items()]
        spec = decoder.model.batch_spec()
        self._words = tf.constant(decoder.vocabulary.words)
        names = [tf.TensorSpec([None, None], tf.int32)] * (reader.task in tasks.WITH_BOXES)
        self._decode = compiled(self.decode, input_signature=[spec.proposals, *names])
        self._batch_losses = compiled(self._losses_of, input_signature=[spec])
        self._grounder = Grounder(self.model, reader.options.max_n_proposal) if grounding else None
        self._text: TextBatches | None = None
        self._training, self._seen = training, set[Words]() if training else None
        # Whatever the config's batch_size, which changes no result.
        most = _MANY_BOXES if names else reader.options.max_n_proposal
        self._images = min(decoder.batch_size(most), len(reader))
        reader.proposals(reader.record(0))  # Records of the wrong kind are refused now.

    def decode(
        self, proposals: Proposals, names: tf.Tensor | None = None
    ) -> dict[str, dict[str, tf.Tensor]]:
        """Each stage's list and, as "constrained <stage>", its list under the graph constraint."""
        decoded, constrained = self.decoder.both(proposals, names)
        stages = {"final": decoded.final, **decoded.stages}
        stages |= {f"constrained {name}": each for name, each in constrained.stages.items()}
        stages["constrained final"] = constrained.final
        if decoded.initial is not decoded.final:
            stages["initial"] = decoded.initial
        return {name: outputs.numeric(each, proposals.boxes) for name, each in stages.items()}

    def evaluate(self) -> Evaluation:
        self.decoder.refresh()
        recalls: dict[str, Recall] = collections.defaultdict(Recall)
        samples: list[tuple[BoxedTriples, BoxedTriples]] = []
        for record, boxes, stages in counted(self.predictions(), len(self.reader)):
            annotations = record.annotations()
            for name in stages.keys() & {"initial", "final", *_STAGES}:
                constrained = stages.get(f"constrained {name}", stages[name])
                choices = boxes if name == "final" else None
                recalls[name].add(annotations, stages[name], choices, constrained)
            if annotations.words and len(samples) < _SAMPLES:
                samples.append((stages["final"], annotations))

        final = recalls["final"]
        initial = recalls.get("initial", final).result()
        own = final.all_protocols(self._seen_of(final))
        if self._grounder and final.annotated_images:
            own |= self._grounding(self._grounder)
        others = {name: recalls[name].all_protocols() for name in _STAGES if name in recalls}
        metrics = {"metrics/accuracy": own["scene_graph_per_image_recall@100"]}
        for prefix, values in {"": own, "initial": initial, **others}.items():
            metrics |= {f"metrics/{prefix}{'_' * bool(prefix)}{n}": v for n, v in values.items()}
        if not final.annotated_images:
            return Evaluation(metrics, None, "without recall, as no image has boxed triples")

        def both(values: dict[str, float]) -> str:
            name = "scene_graph_per_image_recall@"
            return " / ".join(f"{values[f'{name}{k}']:.2%}" for k in (50, 100))

        summary = f"per-image R@50 / R@100 {both(own)} (initial triples {both(initial)})"
        summary += f", {final.annotated_images} annotated images"
        task = tasks.TITLES.get(self.reader.task, "the records' proposals")
        report = printing.table(own, f"{task}; IoU of 0.5 on both boxes, as the original has it")
        if others:
            systems = {_STAGES[name]: values for name, values in others.items()} | {"fused": own}
            report += f"\n\n{printing.comparison(systems)}"
        predicates = printing.predicates_csv(final.per_predicate())
        return Evaluation(
            metrics, metrics["metrics/accuracy"], summary, samples, report, predicates
        )

    def losses(self) -> dict[str, float]:
        """Weighted, without dropout, over the predicted vocabulary. None if there is no text."""
        model = self.model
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
        model = self.model
        other = model.other_words(self.decoder.vocabulary)
        losses = model(batch, dropout=Dropout(), other=other).losses
        return {name: tf.stack(loss) for name, loss in losses.items() if model.loss_weight(name)}

    def predictions(self) -> Iterator[tuple[Record, np.ndarray, dict[str, BoxedTriples]]]:
        """Each record, with its proposals and each stage's triples."""
        self._decode.get_concrete_function()  # Traced here, not by several threads at once.

        def decode(proposals: Proposals, *names: np.ndarray) -> tuple[Proposals, dict]:
            return proposals, self._decode(proposals, *names)

        batches = self.reader.decode(decode, self._images, self.decoder.vocabulary)
        for records, (proposals, stages) in batches:
            triples = [
                outputs.by_image(outputs.with_words(s, self._words)) for s in stages.values()
            ]
            images = zip(records, proposals.boxes, proposals.counts, *triples, strict=False)
            for record, boxes, count, *found in images:
                yield record, boxes[:count], dict(zip(stages, found, strict=True))

    def _seen_of(self, recall: Recall) -> set[Words] | None:
        """Those of the annotated triples that are in a training text graph. They are read once."""
        if self._training and self._seen is not None and recall.triples:
            options, self._training = self._training, None
            try:
                reader = Reader(options, "train_reader")
                for index in counted(range(len(reader)), len(reader), "training images read"):
                    for graph in reader.record(index).text_graphs():
                        self._seen.update(recall.triples.keys() & text_triples(graph))
            except UserError as error:
                _log.info("No zero-shot recall: %s", error)
                self._seen = None
        return self._seen

    def _grounding(self, ground: Grounder) -> dict[str, float]:
        def queries() -> Iterator[tuple[tuple, list]]:
            for record in map(self.reader.record, range(len(self.reader))):
                annotations, proposals = record.annotations(), self.reader.proposals(record)
                for graph in record.text_graphs():
                    if any(boxes := node_boxes(graph, annotations)):
                        yield (*proposals, graph), boxes

        accuracy, waiting = GroundingAccuracy(), queries()
        while part := list(itertools.islice(waiting, 64)):
            for (query, true), places in zip(part, ground([each[0] for each in part]), strict=True):
                accuracy.add(true, [query[0][place] if place >= 0 else None for place in places])
        return accuracy.result()
