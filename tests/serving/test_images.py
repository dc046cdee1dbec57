"""The signature serving_images: its reading against Pillow's, and the starter's export."""

import io
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from PIL import ExifTags, Image, ImageOps
from tensorflow_serving.apis import prediction_log_pb2

import wsgg
from tests import support
from wsgg.serving import encoded_photos, warm_up

SIDE = 24
square = tf.function(
    lambda data: encoded_photos.square(data, SIDE, 30), [tf.TensorSpec([], tf.string)]
)


def quarters(mode="RGB", size=(160, 120)):
    corners = np.uint8([[[250, 0, 0, 255], [0, 250, 0, 255]], [[0, 0, 250, 128], [90, 90, 0, 0]]])
    return Image.fromarray(corners).resize(size, Image.Resampling.NEAREST).convert(mode)


def encoded(picture, kind, turn=None, endian=">", **options):
    exif = Image.Exif()
    exif.endian = endian
    if turn:
        exif[ExifTags.Base.Make], exif[ExifTags.Base.Orientation] = "camera", turn
        options["exif"] = exif.tobytes()
    picture.save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


def assert_read_as_by_pillow(data):
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    status, pixels, size = square(data)
    assert (status, size.numpy().tolist()) == ("ok", [upright.height, upright.width])
    expected = np.asarray(on_white.convert("RGB").resize((SIDE, SIDE)), int)
    assert np.abs(pixels.numpy() - expected)[3::17, 3::17].max() <= 6


@pytest.mark.parametrize("turn", [None, *range(1, 10)])
def test_a_photo_is_turned_upright(turn):
    for kind, endian in ("JPEG", "<"), ("JPEG", ">"), ("PNG", ">"):
        assert_read_as_by_pillow(encoded(quarters(), kind, turn, endian))


def test_every_kind_of_pixel():
    for mode in "RGBA", "LA", "L", "P":
        assert_read_as_by_pillow(encoded(quarters(mode), "PNG"))
    for mode in "L", "CMYK":
        assert_read_as_by_pillow(encoded(quarters(mode), "JPEG"))
    assert_read_as_by_pillow(encoded(quarters(size=(640, 480)), "JPEG", progressive=True))


def test_a_bad_file_gets_a_status():
    jpeg, png = encoded(quarters(), "JPEG"), encoded(quarters(), "PNG")
    frame, header = jpeg.index(b"\xff\xc0") + 5, b"IHDR" + struct.pack(">II", 10**5, 10**5)
    header += png[24:29]
    for data, status in [
        (b"", "isn't JPEG or PNG"),
        (encoded(quarters(), "GIF"), "isn't JPEG or PNG"),
        *((each, "is damaged") for each in (jpeg[:3], jpeg[:-200], png[:10], png[:-80])),
        (jpeg[:frame] + struct.pack(">HH", 20_000, 20_000) + jpeg[frame + 4 :], "has over 150"),
        (png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:], "has over 150"),
    ]:
        assert square(data)[0].numpy().decode().startswith(status)


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    path = tmp_path_factory.mktemp("starter") / "export"
    assert "It takes photos" in support.run("export", f"--export_dir={path}")
    return path


@pytest.fixture(scope="module")
def serve(export):
    """Calls a signature as TensorFlow Serving does: by its tensors' names, in a session."""
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], str(export)).signature_def

    def call(name, inputs):
        own = signatures[name]
        wanted = {key: tensor.name for key, tensor in own.outputs.items()}
        return session.run(wanted, {own.inputs[key].name: inputs[key] for key in inputs})

    yield call
    session.close()


def test_the_starters_export_agrees_with_predict_and_a_bad_image_fails_alone(export, serve):
    photo = Image.open(support.PHOTOS / "coffee.jpg")
    turned = encoded(photo.rotate(90, expand=True), "JPEG", 6, quality=95)
    found = serve("serving_images", {"images": [b"text", turned, turned[:999]]})
    assert found["status"].tolist() == [b"isn't JPEG or PNG", b"ok", b"is damaged"]
    assert found["num_relations"][1] >= 100 and not found["num_relations"][::2].any()
    assert (found["width"][1], found["height"][1]) == photo.size

    graph = wsgg.load(export, precision="float32").predict(turned)
    words = np.array([found[f"{part}_class"][1] for part in ("subject", "relation", "object")], str)
    assert list(map(tuple, words.T[:3])) == graph.triples[:3]
    scores = [relation["score"] for relation in graph.relations[:20]]
    assert np.exp(found["log_prob"][1, :20]) == pytest.approx(scores, 0.05)
    assert found["subject_box"][1, 0] == pytest.approx(graph.objects[0]["box"], abs=0.005)
    assert not len(serve("serving_images", {"images": []})["status"])


def test_the_warm_up_requests_run(export, serve):
    results = {}
    for record in tf.data.TFRecordDataset(export / warm_up.FILE).as_numpy_iterator():
        request = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
        inputs = {key: tf.make_ndarray(value) for key, value in request.inputs.items()}
        name = request.model_spec.signature_name
        results[name] = serve(name, inputs)
    assert results["serving_images"]["status"].tolist() == [b"ok"]
    added = results["serving_images"].keys() ^ results["serving_default"].keys()
    assert added == {"status", "height", "width"}


def test_the_export_asks_for_neither_xla_nor_python(export):
    graph = (export / "saved_model.pb").read_bytes()
    assert b"_XlaMustCompile\x12\x02(\x01" not in graph and b"PyFunc" not in graph
