"""The result of measuring a checkpoint, for either model."""

from collections.abc import Sequence
from typing import NamedTuple

from wsgg.data.scene_graphs import BoxedTriples


class Evaluation(NamedTuple):
    metrics: dict[str, float]
    score: float | None  # what chooses the best checkpoint, if there is anything to measure
    summary: str
    samples: Sequence[tuple[BoxedTriples, BoxedTriples]] = ()  # predictions and annotations
    report: str = ""  # for the test job
    predicates: str = ""  # a CSV of recall per predicate

    def __str__(self) -> str:
        return self.summary
