"""The requests that TensorFlow Serving makes of an export before it lets users in."""

import io
import pathlib
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from PIL import Image
from tensorflow_serving.apis import prediction_log_pb2

FILE = "assets.extra/tf_serving_warmup_requests"


def write(export: pathlib.Path, signatures: Mapping[str, Any], proposals: int) -> None:
    """One synthetic image of so many `proposals`, and one photo if there is a signature for it."""
    inputs = {
        spec.name: tf.zeros([1, proposals, *spec.shape[2:]][: len(spec.shape)], spec.dtype)
        for spec in signatures["serving_default"].input_signature
    }
    requests = {"serving_default": inputs | {"num_proposals": tf.constant([proposals])}}
    if "serving_images" in signatures:
        Image.radial_gradient("L").save(photo := io.BytesIO(), "JPEG")
        requests["serving_images"] = {"images": tf.constant([photo.getvalue()])}
    with tf.io.TFRecordWriter(str(export / FILE)) as file:
        for name, tensors in requests.items():
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = name
            for key, tensor in tensors.items():
                log.predict_log.request.inputs[key].CopyFrom(tf.make_tensor_proto(tensor))
            file.write(log.SerializeToString())
