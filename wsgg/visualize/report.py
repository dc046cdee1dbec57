"""One self-contained page to browse predictions, with their hits and misses."""

import base64
import io
import pathlib
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from wsgg.data.predicted import Result
from wsgg.metrics.recall import Recall, recall_ranks
from wsgg.utils import files
from wsgg.visualize import drawing

MOST_IMAGES = 500
_CUTOFF, _LISTED = 50, 10


class Report:
    """Collects predictions with `add`, and writes them as one HTML page."""

    def __init__(self) -> None:
        self._recall = Recall()
        self._images: list[dict[str, Any]] = []

    def add(self, result: Result) -> None:
        """Draws an image and marks its hits. Past MOST_IMAGES, it only counts for recall."""
        triples, truth = result.triples, result.annotations
        self._recall.add(truth or triples._replace(words=[]), triples)
        if len(self._images) == MOST_IMAGES:
            return
        ranks = recall_ranks(truth, triples) if truth and truth.words else np.zeros(0)
        hits = {int(rank) for rank in ranks if rank < _CUTOFF}
        scores = np.exp(triples.log_prob) if triples.log_prob is not None else []
        listed = sorted({*range(min(_LISTED, len(triples.words))), *hits})
        picture = result.read_picture(drawing.SIDE)
        image: dict[str, Any] = {
            "name": result.name,
            "captions": result.captions,
            "picture": _encoded(drawing.draw(triples, "Predicted", picture)),
            "predictions": [(n + 1, triples.words[n], scores[n], n in hits) for n in listed],
            "recall": float((ranks < _CUTOFF).mean()) if len(ranks) else None,
        }
        if truth and truth.words:
            places = [int(rank) + 1 if rank < _CUTOFF else 0 for rank in ranks]
            image["truths"] = list(zip(truth.words, places, strict=True))
            image["truth_picture"] = _encoded(drawing.draw(truth, "Ground truth", picture))
        self._images.append(image)

    def write(self, path: pathlib.Path) -> None:
        """Writes the page, with its pictures inside it."""
        recall = self._recall
        summary = f"{recall.images} images"
        if recall.images > MOST_IMAGES:
            summary += f", the first {MOST_IMAGES} shown"
        if recall.annotated_images:
            value = recall.result()[f"scene_graph_per_image_recall@{_CUTOFF}"]
            summary += (
                f"; per-image recall@{_CUTOFF} {value:.1%} on {recall.annotated_images} of them"
            )
        # Escaping is what keeps names and captions text.
        pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
        values = {"summary": summary, "has_recall": recall.annotated_images, "cutoff": _CUTOFF}
        with files.writing(path) as file:
            file.writelines(
                pages.get_template("report.html").generate(images=self._images, **values)
            )


def _encoded(picture: Image.Image) -> str:
    data = io.BytesIO()
    picture.save(data, "WEBP", quality=80, method=2)
    return base64.b64encode(data.getvalue()).decode()
