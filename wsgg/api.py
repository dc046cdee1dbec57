"""The Python API: `wsgg.load()`, and what that returns."""

import functools
import io
import itertools
import os
import zipfile
from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import keras
import networkx as nx
import numpy as np
from PIL import Image

from wsgg.converting import triple_rows
from wsgg.data import photo_files, readable
from wsgg.data.features import Features
from wsgg.data.predicted import Result
from wsgg.data.scene_graphs import TextGraph, split_node
from wsgg.data.word_files import WordFiles
from wsgg.detectors import detector as detectors
from wsgg.detectors.speed import Speed
from wsgg.inference import prediction, served
from wsgg.models import experiment, registry
from wsgg.models.base.model import BaseModel
from wsgg.parsing.english import NotEnglish
from wsgg.parsing.parser import Parser
from wsgg.serving import saved_model
from wsgg.storage import starter
from wsgg.utils import boxes as box_checks
from wsgg.utils import files, remote, runtime
from wsgg.utils.errors import UserError
from wsgg.visualize import drawing, selection
from wsgg.visualize.shapes import Canvas

Path = str | os.PathLike
PhotoLike = photo_files.Source


class SceneGraph:
    """An image's predicted objects and relations, the best first. A notebook shows its picture."""

    def __init__(self, result: Result) -> None:
        self._result = result
        fields = result.to_json()
        self.objects: list[dict[str, Any]] = fields["objects"]
        self.relations: list[dict[str, Any]] = fields["relations"]

    @property
    def triples(self) -> list[tuple[str, str, str]]:
        """Each relation's subject, predicate and object, as words."""
        return list(self._result.triples.words)

    def to_json(self) -> dict[str, Any]:
        """A line of scene graph JSON Lines, as a dict."""
        return self._result.to_json()

    def to_networkx(self, top: int | None = None) -> nx.MultiDiGraph:
        """The `top` relations, or all, as a graph whose nodes are positions in `objects`."""
        graph = nx.MultiDiGraph()
        for relation in self.relations[:top]:
            ends = relation["subject"], relation["object"]
            graph.add_nodes_from((end, self.objects[end]) for end in ends)
            graph.add_edge(*ends, predicate=relation["predicate"], score=relation["score"])
        return graph

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with a row for each triple, as `--output=triples.csv` has."""
        import pandas

        return pandas.DataFrame(triple_rows.rows(self.to_json()), columns=[*triple_rows.COLUMNS])

    def to_picture(self) -> Image.Image:
        """The photo with its boxes, beside the graph of its best relations."""
        return self._canvas().to_picture()

    def to_svg(self) -> str:
        """The same picture as SVG."""
        return self._canvas().to_svg()

    def _canvas(self) -> Canvas:
        result = self._result
        shown = selection.select(result.triples)
        return drawing.canvas(shown, result.fields.get("file", ""), result.picture)

    def _repr_png_(self) -> bytes:
        data = io.BytesIO()
        self.to_picture().save(data, "PNG")
        return data.getvalue()

    def __repr__(self) -> str:
        first = "; ".join(" ".join(words) for words in self.triples[:3])
        return f"<SceneGraph of {len(self.relations)} relations: {first}>"


class _Mention(NamedTuple):
    name: str
    attributes: list[str]
    box: list[float] | None  # None if it isn't there, or if the model knows no word of its name


class Entity(_Mention):
    """Something that a caption mentions, and where it is. It unpacks as (name, attributes, box)."""

    score: float | None = None  # how likely it is there; only open-vocabulary models can tell

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, score={self.score})"


class Model:
    """A trained scene graph generator with its detector. `wsgg.load` makes one."""

    def __init__(
        self, ready: served.Served, detector: str | None, speed: Speed, spacy_model: str | None
    ) -> None:
        self._served, self._source, self._speed = ready, detector, speed
        self._spacy_model, self._photos_seen = spacy_model, itertools.count()

    def predict(
        self,
        photos: PhotoLike | Iterable[PhotoLike],
        *,
        top: int | None = None,
        min_score: float | None = None,
    ) -> Any:
        """A `SceneGraph` for a photo, and a list of them for a list.

        A photo is a path, a file's bytes, an open file, a Pillow image or an array of pixels. With
        `top` or `min_score` the graph is a readable one, and not the whole ranked list.
        """
        readable.check(top, min_score)
        is_one = isinstance(photos, str | bytes | bytearray | memoryview | np.ndarray)
        is_one = is_one or hasattr(photos, "read") or not isinstance(photos, Iterable)
        results = self._predict(cast(Iterable[PhotoLike], [photos] if is_one else photos))
        graphs = [SceneGraph(result.cut(top, min_score)) for result in results]
        return graphs[0] if is_one else graphs

    @runtime.as_guest()
    def predict_features(
        self,
        boxes: Any,
        features: Any,
        labels: Iterable[str] = (),
        scores: Iterable[float] = (),
        *,
        top: int | None = None,
        min_score: float | None = None,
    ) -> SceneGraph:
        """The graph of one image's proposals: `boxes` N x 4 and `features` N x D.

        A model that was trained on its detector's `labels` and `scores` does better with those too.
        """
        readable.check(top, min_score)
        width = self._served.reads.feature_dimensions
        boxes, features = _finite(boxes, "boxes", 4), _finite(features, "features", width)
        names = [each.decode() if isinstance(each, bytes) else str(each) for each in labels]
        found = Features(boxes, features, names, _finite(list(scores), "scores").tolist())
        wanted = (len(boxes), 4), (len(boxes), width)
        if (boxes.shape, features.shape) != wanted:
            given = f"{boxes.shape} and {features.shape}"
            raise UserError(f"boxes and features must be {wanted[0]} and {wanted[1]}: {given}")
        for name, values in ("labels", found.labels), ("scores", found.scores):
            if np.shape(values) not in ((0,), (len(boxes),)):
                raise UserError(f"{name} must hold one for each of the {len(boxes)} boxes")
        box_checks.check(boxes, "boxes")
        result = Result({"id": 0}, prediction.predict_one(self._served, found))
        return SceneGraph(result.cut(top, min_score))

    def ground(self, photo: PhotoLike, caption: str) -> list[Entity]:
        """Each entity of the caption, with its box in the photo. A plural's box holds them all."""
        return self._grounded(photo, caption)[1]

    @runtime.as_guest()
    @runtime.keeping_random_state()
    def _grounded(self, photo: PhotoLike, caption: str) -> tuple[TextGraph, list[Entity]]:
        model = self._served.generator()
        picture = self._detector.read_photo(photo).picture
        (graph,) = Parser(self._spacy_model).parse([caption])
        if isinstance(graph, NotEnglish):
            raise UserError(f"only English captions can be grounded, and {caption[:60]!r} isn't")
        entities = []
        for node, found in zip(
            graph.nodes, model.locate(self._detector, picture, graph), strict=True
        ):
            entities.append(Entity(*split_node(node), found.box))
            entities[-1].score = found.score
        return graph, entities

    @runtime.as_guest()
    def _predict(self, sources: Iterable[PhotoLike]) -> list[Result]:
        detector, results = self._detector, list[Result]()

        def read(source: PhotoLike) -> tuple[tuple[dict[str, Any], Image.Image], Image.Image]:
            photo = detector.read_photo(source)
            file = {"file": os.fspath(source)} if isinstance(source, str | os.PathLike) else {}
            prepared = detector.fit_picture(photo.picture)
            small = photo_files.shrunk(photo.picture.copy(), drawing.SIDE, Image.Resampling.BICUBIC)
            return (file | {"width": photo.width, "height": photo.height}, small), prepared

        # Read in this thread, as the caller may give one open file or one buffer again and again.
        for (fields, small), found in detector.detect_each(map(read, sources)):
            fields = {"id": fields.get("file", len(results)), **fields}
            ready = self._served.for_photos(next(self._photos_seen))
            results.append(Result(fields, prediction.predict_one(ready, found), small))
        return results

    @functools.cached_property
    def _detector(self) -> detectors.Detector:
        with runtime.keeping_random_state():
            return detectors.load_for(self._served.reads.extractor, self._source, self._speed)


def _finite(values: Any, name: str, width: int | None = None) -> np.ndarray:
    """As an array. With a `width`, an empty list is no rows of that width."""
    try:
        with np.errstate(over="ignore"):
            array = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} must be an array of numbers: {error}") from error
    if not np.isfinite(array).all():
        raise UserError(f"{name} must be finite, and hold NaN or infinity")
    return array.reshape(0, width) if width and array.shape == (0,) else array


@runtime.as_guest()
@runtime.keeping_random_state()
def load(
    path: Path = starter.PATH,
    *,
    objects_file: Path | None = None,
    predicates_file: Path | None = None,
    glat_dir: Path | None = None,
    detector: Path | None = None,
    fast: bool = False,
    precision: str | None = None,
    spacy_model: str | None = None,
) -> Model:
    """Opens a model folder, an export or a .keras file to predict with; by default the starter.

    The options are the commands' flags of the same names.
    """
    given = objects_file, predicates_file, detector
    words = WordFiles(*(os.fspath(each) if each else None for each in given))
    if (remote.as_path(path) / saved_model.KEY).exists():
        if glat_dir:
            raise UserError("glat_dir needs a model folder: an export is fixed")
        ready = served.from_export(remote.as_path(path), words)
    else:
        decoding = experiment.load_decoding(os.fspath(glat_dir or ""))
        model = _keras_model(path, registry.GENERATOR)
        if words.listed():
            model.vocabularies = model.with_word_files(model.pipeline, model.vocabularies, words)
        ready = served.from_decoder(model.decoder(decoding))
    return Model(ready, words.detector, Speed(fast, precision), spacy_model)


@runtime.as_guest()
@runtime.keeping_random_state()
def load_keras(path: Path) -> keras.Model:
    """The trained Keras model of a model folder or of a .keras file, which its `save` writes."""
    return _keras_model(path, kind=None)


def _keras_model(path: Path, kind: str | None) -> Any:
    if not os.fspath(path).endswith(".keras"):
        return experiment.load(None, os.fspath(path), kind=kind).trained_model()
    registry.MODELS.entries()  # Keras must know their classes.
    try:
        with files.reading(path, "model"), remote.local(path) as own:
            model = keras.saving.load_model(own)
    except (ValueError, TypeError, KeyError, zipfile.BadZipFile) as error:
        advice = "for a model of your own, import its module first"
        raise UserError(f"{path}: can't be loaded; {advice}: {error}") from error
    if not isinstance(model, BaseModel) or kind not in (None, model.kind):
        raise UserError(f"{path}: doesn't hold a {kind or 'model'} of wsgg")
    return model
