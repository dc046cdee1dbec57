"""Runs a generator over a reader's records, on one device, for its recall and its losses."""

import collections
import functools
import itertools
import logging
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from wsgg import config
from wsgg.data import tasks
from wsgg.data.batches import Batch, Proposals
from wsgg.data.reader import RecordReader
from wsgg.data.records import FILE, Record
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.data.text_batches import TextBatches
from wsgg.decoding import outputs
from wsgg.layers.dropout import Dropout
from wsgg.layers.mean import Mean
from wsgg.metrics import caption_recall, printing
from wsgg.metrics.caption_recall import CaptionRecall
from wsgg.metrics.grounding_accuracy import GroundingAccuracy, node_boxes
from wsgg.metrics.recall import Recall, text_triples
from wsgg.models.base.baselines import Baselines, Measured, add_captions
from wsgg.models.base.decoder import BaseDecoder
from wsgg.models.base.grounder import Grounder
from wsgg.models.base.model import Evaluation, Sample, compiled
from wsgg.utils.errors import UserError
from wsgg.utils.progress import counted

_log = logging.getLogger(__name__)
_SAMPLES = 4
_NOISE = 0.15  # in one image's recall of its captions, between two equally good checkpoints
_MANY_BOXES = 150  # annotated in one image


class RecallEvaluator:
    """Measures a decoder's recall in every protocol and, if asked, its model's grounding."""

    def __init__(self, decoder: BaseDecoder, reader: RecordReader, grounding: bool = False) -> None:
        self.decoder, self.reader, self.model = decoder, reader, decoder.model
        self.identity: list[object] = [decoder.vocabulary.words, reader.files.paths, len(reader)]
        self.identity += [reader.options.max_n_proposal, *decoder.vocabulary.roles.items()]
        spec, most = self.model.batch_spec(), reader.options.max_n_proposal
        self._words = tf.constant(decoder.vocabulary.words)
        self._grounder = Grounder(self.model, most) if grounding else None
        inputs: list[object] = [spec.proposals]
        if reader.task in tasks.WITH_BOXES:
            inputs, most = [*inputs, tf.TensorSpec([None, None], tf.int32)], _MANY_BOXES
        self._decode = compiled(self.decode, input_signature=inputs)
        self._batch_losses = compiled(self._losses_of, input_signature=[spec])
        # Whatever the config's batch_size, which changes no result.
        self._images = min(decoder.batch_size(most), len(reader))
        reader.proposals(next(reader.at([0])))  # Records of the wrong kind are refused now.
        self._text: TextBatches | None = None
        self._seen: set[tuple[str, ...]] | None = None
        self._has_read_training = False
        self._baselines = Baselines(decoder, reader, self._predictions_of)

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
        """Recall over all of the reader's records, with the model's present weights."""
        self.decoder.refresh()
        recalls: dict[str, Recall] = collections.defaultdict(Recall)
        samples, captions = list[Sample](), CaptionRecall()
        for record, boxes, stages in counted(self.predictions(), len(self.reader)):
            annotations = record.annotations()
            for name in stages.keys() & {"initial", "final", *self.decoder.stages}:
                constrained = stages.get(f"constrained {name}", stages[name])
                choices = boxes if name == "final" else None
                recalls[name].add(annotations, stages[name], choices, constrained)
            add_captions(captions, record, stages["final"])
            if len(samples) < _SAMPLES and (annotations.words or not recalls["final"].triples):
                name, caption = (
                    record.text(FILE) or str(record.id()),
                    "".join(record.captions()[:1]),
                )
                samples.append(Sample(name, stages["final"], annotations, caption))

        told = self._by_captions(captions)
        evaluation = self._by_boxes(recalls) if recalls["final"].annotated_images else told
        if evaluation is not told:
            report = "\n\n".join(filter(None, [evaluation.report, told.report]))
            evaluation = evaluation._replace(
                metrics=evaluation.metrics | told.metrics, report=report
            )
        verdict = functools.partial(self._baselines.verdict, Measured(recalls["final"], captions))
        return evaluation._replace(samples=samples, verdict=verdict)

    def _by_captions(self, captions: CaptionRecall) -> Evaluation:
        if not (own := captions.result()):
            return Evaluation(
                {}, None, "without recall, as no image has boxed or captions' triples"
            )
        others, name = self._baselines.by_captions(), caption_recall.CHOOSING
        metrics = {f"metrics/{key}": value for key, value in own.items()}
        for system, values in others.items():
            metrics |= {f"metrics/{system}_{key}": value for key, value in values.items()}

        def beside_others(key: str) -> str:
            theirs = ", ".join(f"{system} {values[key]:.1%}" for system, values in others.items())
            return f"{own[key]:.1%} ({theirs})" if theirs else f"{own[key]:.1%}"

        summary = f"R@50 of captions' triples {beside_others(name)}, "
        summary += f"own photo first {beside_others('caption_retrieval@1')}"
        report = caption_recall.table({"model": own, **others})
        margin = _NOISE / len(captions.recalls) ** 0.5
        return Evaluation(metrics, own[name], summary, report=report, margin=margin)

    def _by_boxes(self, recalls: dict[str, Recall]) -> Evaluation:
        final = recalls["final"]
        initial = recalls.get("initial", final).result()
        own = final.all_protocols(self._seen_of(final))
        if self._grounder:
            own |= self._grounding(self._grounder)
        others = {
            name: recalls[name].all_protocols() for name in self.decoder.stages if name in recalls
        }
        metrics = {"metrics/accuracy": own["scene_graph_per_image_recall@100"]}
        metrics |= {f"metrics/{name}": value for name, value in own.items()}
        for stage, values in {"initial": initial, **others}.items():
            metrics |= {f"metrics/{stage}_{name}": value for name, value in values.items()}

        def both(values: dict[str, float]) -> str:
            name = "scene_graph_per_image_recall@"
            return " / ".join(f"{values[f'{name}{k}']:.2%}" for k in (50, 100))

        summary = f"per-image R@50 / R@100 {both(own)} (initial triples {both(initial)})"
        summary += f", {final.annotated_images} annotated images"
        task = tasks.TITLES.get(self.reader.task, "the records' proposals")
        report = printing.table(own, f"{task}; IoU of 0.5 on both boxes, as the original has it")
        if others:
            systems = {self.decoder.stages[name]: values for name, values in others.items()}
            report += f"\n\n{printing.comparison(systems | {'fused': own})}"
        predicates = printing.predicates_csv(final.per_predicate())
        return Evaluation(metrics, metrics["metrics/accuracy"], summary, (), report, predicates)

    def _predictions_of(self, other: BaseDecoder) -> Iterator[tuple[Record, BoxedTriples]]:
        found = RecallEvaluator(other, self.reader).predictions()
        return ((record, stages["final"]) for record, _, stages in found)

    def losses(self) -> dict[str, float]:
        """The weighted losses over the predicted words, without dropout; none without text."""
        model = self.model
        self._text = self._text or model.text_batches(self.reader, self._images, training=False)
        if not self._text.sample_has_known_words:
            return {}
        sums: dict[str, tf.Tensor] = collections.defaultdict(lambda: tf.zeros(2))
        for batch in self._text.in_order():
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
        """Each record, with its proposals' boxes [n, 4] and each stage's triples."""
        self._decode.get_concrete_function()  # Traced here, not by several threads at once.

        def decode(proposals: Proposals, *names: np.ndarray) -> tuple[Proposals, dict]:
            return proposals, self._decode(self.model.with_label_ids(proposals), *names)

        batches = self.reader.decode(decode, self._images, self.decoder.vocabulary)
        for records, (proposals, stages) in batches:
            triples = [
                outputs.by_image(outputs.with_words(s, self._words)) for s in stages.values()
            ]
            corners, counts = np.asarray(proposals.boxes), np.asarray(proposals.counts)
            images = zip(records, corners, counts, *triples, strict=False)
            for record, boxes, count, *found in images:
                yield record, boxes[:count], dict(zip(stages, found, strict=True))

    def _seen_of(self, recall: Recall) -> set[tuple[str, ...]] | None:
        """Those of the annotated triples that are in a training text graph. They are read once."""
        options = config.reader(self.model.pipeline, "train_reader")
        if recall.triples and not self._has_read_training:
            self._has_read_training = True
            try:
                reader = RecordReader(options, "train_reader")
                records = counted(reader, len(reader), "training images read")
                graphs = (graph for record in records for graph in record.text_graphs())
                triples = (triple for graph in graphs for triple in text_triples(graph))
                self._seen = set(filter(recall.triples.__contains__, triples))
            except UserError as error:
                _log.info("No zero-shot recall: %s", error)
        return self._seen

    def _grounding(self, ground: Grounder) -> dict[str, float]:
        def queries() -> Iterator[tuple[tuple, list]]:
            for record in self.reader:
                annotations, proposals = record.annotations(), self.reader.proposals(record)
                for graph in record.text_graphs():
                    if any(boxes := node_boxes(graph, annotations)):
                        yield (proposals, graph), boxes

        accuracy, waiting = GroundingAccuracy(), queries()
        while part := list(itertools.islice(waiting, 64)):
            groundings = ground([query for query, _ in part])
            for ((found, _), true), places in zip(part, groundings, strict=True):
                accuracy.add(true, [found.boxes[n] if n >= 0 else None for n in places])
        return accuracy.result()
