"""One self-contained page to explore a collection's graphs. report.js is its behaviour."""

import base64
import io
import pathlib
from typing import Any

import jinja2
import numpy as np

from wsgg.data import photo_files, readable
from wsgg.data.predicted import Result
from wsgg.data.scene_graphs import BoxedTriples, to_json
from wsgg.metrics.recall import Recall, recall_ranks
from wsgg.utils import files
from wsgg.visualize import drawing

MOST_IMAGES = 10_000
_CUTOFF, _LISTED = 50, 20
# The first so many photos are large. Small ones keep a page of thousands quick.
_FIRST, _LARGE, _SMALL = 300, 640, 320


class Report:
    """Collects predictions with `add`, and writes them as one HTML page."""

    def __init__(self, title: str = "Scene graphs") -> None:
        self._title, self._recall, self._count = title, Recall(), 0
        self._images: list[dict[str, Any]] = []
        self._photos: list[str] = []

    def add(self, result: Result) -> None:
        """Shows an image's readable graph. Past MOST_IMAGES, it only counts for recall."""
        triples, truth = result.triples, result.annotations
        self._recall.add(truth or triples._replace(words=[]), triples)
        is_shown = self._count < MOST_IMAGES
        self.add_graph(result, to_json(readable.graph(triples, _LISTED)) if is_shown else {})
        if is_shown and truth and truth.words:
            self._images[-1] |= _judged(truth, triples)

    def add_graph(self, result: Result, graph: dict[str, Any]) -> None:
        """Shows these objects and relations on an image, as they are."""
        self._count += 1
        if self._count > MOST_IMAGES:
            return
        try:
            picture = result.read_picture(_LARGE if self._count <= _FIRST else _SMALL)
        except photo_files.UnreadableError:
            picture = None
        data = io.BytesIO()
        if picture:
            picture.save(data, "WEBP", quality=60, method=2)
        self._photos.append(base64.b64encode(data.getvalue()).decode())
        size = picture.size if picture else [result.fields.get(k) or 1 for k in ("width", "height")]
        own = {"name": result.name, "captions": [*result.captions], "score": graph.get("score")}
        self._images.append(own | {"size": size} | _compact(graph))

    def write(self, path: pathlib.Path) -> None:
        """Writes the page, with its photos inside it."""
        recall, summary = self._recall, f"{self._count} images"
        if self._count > MOST_IMAGES:
            summary += f", the first {MOST_IMAGES} shown"
        if count := recall.annotated_images:
            value = recall.result()[f"scene_graph_per_image_recall@{_CUTOFF}"]
            summary += f"; per-image recall@{_CUTOFF} {value:.1%} on {count} of them"
        # Escaping is what keeps names and captions text.
        pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
        pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        data = {"images": self._images, "colours": drawing.COLOURS, "cutoff": _CUTOFF}
        values = {"title": self._title, "summary": summary, "has_recall": count, "data": data}
        with files.writing(path) as file:
            file.writelines(
                pages.get_template("report.html").generate(photos=self._photos, **values)
            )


def _compact(graph: dict[str, Any]) -> dict[str, list]:
    """Objects as [name, attributes, box], and relations as [subject, predicate, object, score]."""
    return {
        "objects": [
            [o["name"], " ".join(o.get("attributes", ())), [round(v, 3) for v in o.get("box", ())]]
            for o in graph["objects"]
        ],
        "relations": [
            [r["subject"], r["predicate"], r["object"], float(f"{r.get('score', 1):.3g}")]
            for r in graph["relations"]
        ],
    }


def _judged(truth: BoxedTriples, triples: BoxedTriples) -> dict[str, Any]:
    """The ground truth, with the rank from 1 at which the whole list recalls each, or 0."""
    ranks = recall_ranks(truth, triples)
    hits = np.where(ranks < _CUTOFF, ranks + 1, 0).astype(int).tolist()
    return {"truth": _compact(to_json(truth)) | {"hits": hits}, "recall": (ranks < _CUTOFF).mean()}
