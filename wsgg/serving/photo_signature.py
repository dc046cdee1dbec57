"""The signature `serving_images`: the default detector inside an export."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from wsgg.detectors.owl.detector import OwlVit
from wsgg.detectors.owl.proposing import PROPOSALS
from wsgg.serving import encoded_photos
from wsgg.serving.signatures import Tensors


class PhotoSignature(tf.Module):
    """From encoded photos to their graphs. It holds the detector's weights for the export."""

    def __init__(self, detector: OwlVit, jit_compile: bool) -> None:
        super().__init__()
        self.proposer = detector.portable(jit_compile)
        self._least_side, self._labels = detector.least_side, tuple(detector.things[0])
        self._width = detector.things[1].shape[1] + 2

    def feeding(self, serve: Callable[..., Tensors], inputs: int) -> Any:
        """The signature, in which `serve` takes the first `inputs` fields of `Proposals`."""

        def serve_images(images: tf.Tensor) -> Tensors:
            kinds = tf.string, tf.int32, tf.float32, tf.float32, tf.int32, tf.float32, tf.int32
            specs = tuple(map(tf.TensorSpec, self._shapes(), kinds, strict=True))
            # One at a time, so that memory doesn't grow with the batch.
            status, sizes, boxes, features, things, scores, counts = tf.map_fn(
                self._detect, images, parallel_iterations=1, fn_output_signature=specs
            )
            labels = tf.gather(tf.constant(self._labels), things)
            graphs = serve(*[boxes, features, counts, labels, scores][:inputs])
            return graphs | {"status": status, "height": sizes[:, 0], "width": sizes[:, 1]}

        spec = tf.TensorSpec([None], tf.string, "images")
        return tf.function(serve_images, [spec], autograph=False)

    def _shapes(self) -> list[list[int]]:
        return [[], [2], [PROPOSALS, 4], [PROPOSALS, self._width], [PROPOSALS], [PROPOSALS], []]

    def _detect(self, data: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """A photo's status and size, `Proposer.best` with padding, and how many that found."""
        status, picture, size = encoded_photos.square(data, self.proposer.side, self._least_side)

        def best() -> tuple[tf.Tensor, ...]:
            boxes, features = self.proposer.every_box(picture[None])
            return self.proposer.best(boxes[0], features[0])

        def nothing() -> tuple[tf.Tensor, ...]:
            return (
                tf.zeros([0, 4]),
                tf.zeros([0, self._width]),
                tf.zeros([0], tf.int32),
                tf.zeros([0]),
            )

        found = tf.cond(status == encoded_photos.OK, best, nothing)
        count = tf.shape(found[0])[0]
        padded = (tf.pad(x, [[0, PROPOSALS - count], [0, 0]][: len(x.shape)]) for x in found)
        return tuple(
            map(tf.ensure_shape, [status, size, *padded, count], self._shapes(), strict=True)
        )
