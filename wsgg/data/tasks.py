"""The field's three tasks: what a model is given besides an image's features."""

from collections.abc import Sequence

import numpy as np

from wsgg.data.scene_graphs import BoxedObjects, BoxedTriples
from wsgg.utils import limits
from wsgg.utils.boxes import pairwise_iou
from wsgg.utils.errors import UserError

TITLES = {"sgdet": "SGDet", "sgcls": "SGCls", "predcls": "PredCls"}
WITH_BOXES = ("sgcls", "predcls")
_SAME_BOX = 0.9  # IoU


def given(
    task: str,
    proposals: np.ndarray,
    triples: BoxedTriples | None,
    listed: BoxedObjects | None,
    where: str,
) -> tuple[list[int], Sequence[str]]:
    """For SGCls and PredCls: the proposal of every annotated object, and the names that are told.

    A name that isn't told is "". The order is the proposals', so it gives nothing away.
    """
    annotated = listed or (triples and _in_triples(triples))
    if not (annotated and annotated.names):
        return [], []
    names, boxes = annotated
    iou = pairwise_iou(boxes, proposals)
    iou[(boxes[:, None] == proposals).all(axis=-1)] = 1  # A box of no area overlaps nothing.
    is_found = (iou >= _SAME_BOX).any(axis=1)
    if not (is_found.all() if listed else is_found.mean() > 0.5):
        raise UserError(
            f"{where}: its proposals aren't its annotated boxes, which SGCls and PredCls need; "
            "`extract --annotations` describes those"
        )
    rows = iou.argmax(axis=1).tolist()
    objects = [(row, name) for row, name, found in zip(rows, names, is_found, strict=True) if found]
    if not listed:  # The other proposals are then the objects in no relation, and have no names.
        objects = list(set(objects))
        others = set(range(len(proposals))) - {row for row, _ in objects}
        objects += [(row, "") for row in others if task == "sgcls"]
    if len(objects) > limits.CANDIDATES:
        raise UserError(f"{where}: has {len(objects)} objects; the limit is {limits.CANDIDATES}")
    objects.sort()
    return [row for row, _ in objects], [name if task == "predcls" else "" for _, name in objects]


def _in_triples(triples: BoxedTriples) -> BoxedObjects:
    sides = (triples.subject_boxes, 0), (triples.object_boxes, 2)
    objects = dict.fromkeys(
        (words[at], *box)
        for own, at in sides
        for words, box in zip(triples.words, own.tolist(), strict=True)
    )
    return BoxedObjects([key[0] for key in objects], np.array([key[1:] for key in objects]))
