"""The record of what made a set of features: "family/version/digest", or just a family."""

from wsgg.errors import UserError

DETR_DINO, FASTER_RCNN = "detr-dinov2", "faster-rcnn"


def check(found: str, expected: str, where: str) -> None:
    """Either can be "": unknown."""
    if any(a != b for a, b in zip(found.split("/"), expected.split("/"), strict=False) if a and b):
        raise UserError(f"{where}: has features of {found}, and those of {expected} are needed")
