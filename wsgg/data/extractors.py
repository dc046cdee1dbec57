"""The identity of the detector that made a set of features: "name/version", or just a name.

A version can have several parts, such as a digest of the weights and another of the labels.
"""

import hashlib
from collections.abc import Iterable

from wsgg.utils.errors import UserError

OWL_VIT, DETR_DINO, FASTER_RCNN = "owl-vit", "detr-dinov2", "faster-rcnn"


def digest(parts: Iterable[bytes]) -> str:
    """Twelve hexadecimal digits that change if any of the bytes do."""
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def check(found: str, expected: str, where: str) -> None:
    """Refuses features from another detector than expected.

    Identities are compared part by part as far as both go, so "" fits any.
    """
    if any(a != b for a, b in zip(found.split("/"), expected.split("/"), strict=False) if a and b):
        raise UserError(f"{where}: has features of {found}, and those of {expected} are needed")
