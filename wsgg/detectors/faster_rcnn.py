"""The paper's detector: the frozen graph of the Object Detection API's download.

The graph resizes and scales the pixels itself. As in the original, proposals are the first stage's,
and features are the box classifier's, averaged over height and width. TensorFlow is imported late,
as every use of a detector imports this module to register it.
"""

import pathlib
import re
import tarfile

import numpy as np
from google.protobuf.message import DecodeError
from PIL import Image

from wsgg.data import extractors
from wsgg.data.features import Features
from wsgg.detectors.detector import DETECTORS, Detector
from wsgg.utils import files, runtime
from wsgg.utils.errors import UserError

_GRAPH = "frozen_inference_graph.pb"
_PIXELS = "image_tensor:0"
_FEATURES = "SecondStageBoxPredictor/AvgPool:0"  # [N, 1, 1, D]
_LOGITS = "SecondStageBoxPredictor/Reshape_1:0"  # [N, 1, classes + 1], background first


@DETECTORS.register(extractors.FASTER_RCNN)
class FasterRCNN(Detector):
    """Runs the download as it is: its archive, its folder or its frozen graph."""

    longer_side = 2048  # The graph reduces a photo to 1,024 at most.

    def __init__(self, path: pathlib.Path | None = None) -> None:
        if not path:
            raise UserError("Faster R-CNN is needed: name its download with --detector")
        import tensorflow as tf

        runtime.use_full_float32()
        data = _read(path)
        self._labels = _label_map(path if path.is_dir() else path.parent)
        labels = extractors.digest([repr(sorted(self._labels.items())).encode()])
        labelled = f"labels-{labels}" if self._labels else "no-label-map"
        self.version = f"1/{extractors.digest([data])}/{labelled}"
        try:
            definition = tf.compat.v1.GraphDef.FromString(data)
            whole = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(definition, name=""), [])
            pixels, features, logits = map(
                whole.graph.get_tensor_by_name, (_PIXELS, _FEATURES, _LOGITS)
            )
            # The proposals have no name of their own: they are what the second stage crops.
            crops = (op for op in whole.graph.get_operations() if op.type == "CropAndResize")
            boxes = next(crops).inputs[1]
        except (DecodeError, KeyError, ValueError, StopIteration, tf.errors.OpError) as error:
            raise UserError(
                f"{path}: isn't the frozen graph of a Faster R-CNN ({error})"
            ) from error
        self._detect = whole.prune(pixels, [boxes, features, logits])
        self._describe = whole.prune([pixels, boxes], features)
        self._count = boxes.shape[0]  # The graph is built for this many.

    @classmethod
    def recognises(cls, path: pathlib.Path) -> bool:
        """Whether it is a folder with a frozen graph, or any file: reading it tells the rest."""
        return path.is_file() or any(path.rglob(_GRAPH))

    def detect(self, picture: Image.Image) -> Features:
        """The first stage's proposals, each with its likeliest class."""
        import tensorflow as tf

        pixels = tf.constant(np.asarray(picture)[None])
        boxes, features, logits = (each.numpy() for each in self._detect(pixels))
        real = boxes.any(axis=1)  # The rest is padding.
        probabilities = tf.nn.softmax(logits.reshape(len(boxes), -1)).numpy()[real, 1:]
        labels = [self._labels.get(n, str(n)) for n in (1 + probabilities.argmax(1)).tolist()]
        features = features.reshape(len(boxes), -1)[real]
        return Features(boxes[real], features, labels, probabilities.max(1).tolist())

    def describe(self, picture: Image.Image, boxes: np.ndarray) -> np.ndarray:
        """The features [N, D] of boxes [N, 4], which take the place of the graph's proposals."""
        import tensorflow as tf

        pixels = tf.constant(np.asarray(picture)[None])
        self._count = count = self._count or len(self._detect(pixels)[0])
        padded = np.pad(boxes, [(0, -len(boxes) % count), (0, 0)]).astype(np.float32)
        parts = [self._describe(pixels, tf.constant(part)) for part in padded.reshape(-1, count, 4)]
        return np.concatenate(parts).reshape(len(padded), -1)[: len(boxes)]


def _read(path: pathlib.Path) -> bytes:
    """From the archive, its folder or the graph's own file."""
    with files.reading(path, "detector"):
        if path.is_dir():
            path = next(path.rglob(_GRAPH), path / _GRAPH)
        if not tarfile.is_tarfile(path):
            return path.read_bytes()
        try:
            with tarfile.open(path) as archive:
                for member in archive:
                    if member.name.endswith(_GRAPH) and (file := archive.extractfile(member)):
                        return file.read()
        except (tarfile.TarError, EOFError) as error:
            raise UserError(f"{path}: is truncated or damaged ({error})") from error
    raise UserError(f"{path}: has no {_GRAPH}")


def _label_map(folder: pathlib.Path) -> dict[int, str]:
    """The API's label map, if it was put beside the graph. The download has none."""
    labels = {}
    for path in sorted(folder.glob("*label_map*.pbtxt"))[:1]:
        for item in re.split(r"\bitem\s*:?\s*\{", files.read_text(path, "label map")):
            number = re.search(r"\bid: *(\d+)", item)
            names = {key: text for key, _, text in re.findall(r"(\w*name): *([\"'])(.*?)\2", item)}
            if number and (name := names.get("display_name") or names.get("name")):
                labels[int(number[1])] = name.lower()
    return labels
