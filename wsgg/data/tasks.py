"""The field's three tasks: what a model is given besides an image's features."""

import numpy as np

from wsgg.boxes import pairwise_iou
from wsgg.data.records import Record

TITLES = {"sgdet": "SGDet", "sgcls": "SGCls", "predcls": "PredCls"}
_SAME_BOX = 0.9  # IoU


def annotated_proposals(
    record: Record, boxes: np.ndarray, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """For SGCls and PredCls: the proposals that are annotated boxes, and their names.

    A box with two names comes twice. The order is the proposals', so it gives nothing away.
    """
    triples = record.annotations()
    sides = (triples.subject_boxes, 0), (triples.object_boxes, 2)
    objects = dict.fromkeys(
        (words[at], *box)
        for own, at in sides
        for words, box in zip(triples.words, own.tolist(), strict=True)
    )
    if not objects:
        return boxes[:0], features[:0], []
    iou = pairwise_iou(np.array([key[1:] for key in objects]), boxes)
    if not (iou >= _SAME_BOX).any(axis=1).mean() > 0.5:
        record.refuse("its proposals aren't its annotated boxes, which SGCls and PredCls need")
    found = zip(iou.argmax(axis=1).tolist(), objects, iou.max(axis=1), strict=True)
    rows, names = zip(
        *sorted({(row, key[0]) for row, key, most in found if most >= _SAME_BOX}), strict=True
    )
    return boxes[list(rows)], features[list(rows)], list(names)
