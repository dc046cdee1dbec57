"""The record of what made a set of features: "family/version/digest", or just a family.

A fourth part tells apart what the digest doesn't cover. Two records are compared as far as both go.
"""

import hashlib
from collections.abc import Iterable

from wsgg.utils.errors import UserError

DETR_DINO, FASTER_RCNN = "detr-dinov2", "faster-rcnn"


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def check(found: str, expected: str, where: str) -> None:
    """Either can be "": unknown."""
    if any(a != b for a, b in zip(found.split("/"), expected.split("/"), strict=False) if a and b):
        raise UserError(f"{where}: has features of {found}, and those of {expected} are needed")
