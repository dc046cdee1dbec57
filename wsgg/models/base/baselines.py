"""What a generator is compared with on its own records: the starter, and frequencies alone."""

import functools
import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from wsgg import config
from wsgg.data.reader import RecordReader
from wsgg.data.records import Record
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.metrics import caption_recall
from wsgg.metrics.caption_recall import CaptionRecall
from wsgg.metrics.recall import Recall
from wsgg.models import experiment
from wsgg.models.base.decoder import BaseDecoder
from wsgg.storage import starter
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)
_COUNTED = 20_000  # training images, for the frequencies
BOXED = "scene_graph_per_image_recall@50"
Predict = Callable[[BaseDecoder], Iterator[tuple[Record, BoxedTriples]]]


class Measured(NamedTuple):
    """One system's hits, by boxes and by captions."""

    boxed: Recall
    captions: CaptionRecall


def add_captions(recall: CaptionRecall, record: Record, predicted: BoxedTriples) -> None:
    """Scores a record's captions. Graphs that only repeat its boxed triples aren't such."""
    if record.captions() or not record.annotations().words:
        scores = np.exp(np.asarray(predicted.log_prob)).tolist()
        recall.add(record.text_graphs(), zip(predicted.words, scores, strict=True))


class Baselines:
    """Each is measured once, at its first use."""

    def __init__(self, decoder: BaseDecoder, reader: RecordReader, predict: Predict) -> None:
        """`predict` runs a decoder over the `reader`."""
        self._model, self._reader, self._predict = decoder.model, reader, predict

    def by_captions(self) -> dict[str, dict[str, float]]:
        """The figures of those that there are, by their names."""
        found = {"starter": self._starter and self._starter.captions, "frequency": self._frequency}
        return {name: each.result() for name, each in found.items() if each}

    def verdict(self, own: Measured) -> str:
        """Whether the model beats the starter, in a sentence."""
        if not (theirs := self._starter):
            return "It can't be compared with the starter, which reads another detector's features."
        if images := own.boxed.annotated_images:
            what, error = "boxed triples", 0.01
            mine, other = (each.boxed.result()[BOXED] for each in (own, theirs))
        else:
            what, images = "captions' triples", len(own.captions.recalls)
            error = caption_recall.standard_error(own.captions.recalls, theirs.captions.recalls)
            mine, other = (e.captions.result()[caption_recall.CHOOSING] for e in (own, theirs))
        outcome = "beats" if mine > other else "doesn't beat"
        doubt = ", which may be chance" if abs(mine - other) <= 2 * error or images < 5 else ""
        return (
            f"The model {outcome} the starter: its first 50 have {mine:.1%} of the {what} of "
            f"{images} held-out photos, and the starter's {other:.1%}{doubt}."
        )

    @functools.cached_property
    def _starter(self) -> Measured | None:
        """It says the model's own words, if they have vectors of its kind."""
        if not starter.fits(config.extractor(self._model.pipeline)):
            return None
        run = experiment.load(None, str(starter.PATH))
        if self._model.is_open:
            run = run._replace(words={**run.words, "closed": self._model.vocabularies["closed"]})
        measured = Measured(Recall(), CaptionRecall())
        try:
            model = run.trained_model()
            model.is_baseline = True
            decoder = model.decoder()
        except UserError:  # It knows none of the model's predicates.
            decoder = experiment.load(None, str(starter.PATH)).trained_model().decoder()
        for record, triples in self._predict(decoder):
            measured.boxed.add(record.annotations(), triples, constrained=triples)
            add_captions(measured.captions, record, triples)
        return measured

    @functools.cached_property
    def _frequency(self) -> CaptionRecall | None:
        try:
            options = config.reader(self._model.pipeline, "train_reader")
            training = RecordReader(options, "train_reader", _COUNTED)
            answer = caption_recall.commonest(record.text_graphs() for record in training)
        except UserError as error:
            _log.info("No frequency baseline: %s", error)
            return None
        words, none = [(s, p, o) for s, p, o in answer], np.zeros((len(answer), 4))
        recall, triples = CaptionRecall(), BoxedTriples(words, none, none, none[:, 0])
        for record in self._reader:
            add_captions(recall, record, triples)
        return recall
