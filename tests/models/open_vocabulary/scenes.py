"""Synthetic features that the default detector would give for named boxes."""

import numpy as np

from wsgg.data.features import Features
from wsgg.data.roles import Role
from wsgg.detectors import detector
from wsgg.storage import starter

RIDER = [("man", [0.1, 0.4, 0.65, 0.6]), ("horse", [0.35, 0.25, 0.95, 0.8])]


def features(things):
    """From names, perhaps with a colour before them, and boxes. The best logit is about -0.5."""
    words, colours = starter.words()["closed"], starter.words()["attributes"]
    centre = words.vectors[words.may_be(Role.OBJECT)].astype(np.float32).mean(axis=0)
    rows = []
    for text, _ in things:
        colour, _, name = text.rpartition(" ")
        query = words.vectors[words.id(name)].astype(np.float32)
        embedding = query - centre + 0.3 * colours.vectors[colours.id(colour)]
        embedding /= np.linalg.norm(embedding)
        rows.append([*embedding, -0.5 / 13 - embedding @ query, 13])
    boxes = np.array([box for _, box in things], np.float32)
    return Features(boxes, np.array(rows, np.float32), extractor=detector.load().identity)
