"""Our OWL-ViT against `transformers`, with the published weights and with a user's own."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tests import support
from wsgg.detectors import detector
from wsgg.detectors.owl import precision, published, replicas
from wsgg.detectors.speed import Speed
from wsgg.layers import queries
from wsgg.utils.boxes import pairwise_iou
from wsgg.utils.errors import UserError

transformers = pytest.importorskip("transformers", reason="needs the images extra")
EXACT = Speed(precision="float32")
TEXTS = ["a cup", "Crème  brûlée's 12 SPOONS", "t-shirt 犬", "very " * 30 + "long"]


@pytest.fixture(scope="module")
def picture():
    return Image.open(support.PHOTOS / "coffee.jpg")


@pytest.fixture(scope="module")
def owl():
    return detector.load(None, EXACT)


@pytest.fixture
def tiny(tmp_path):
    """A folder of random weights, with other sizes than the published ones."""
    sizes = {"hidden_size": 8, "intermediate_size": 6, "num_attention_heads": 2}
    sizes |= {"num_hidden_layers": 1, "initializer_range": 0.5}
    transformers.set_seed(0)
    config = transformers.OwlViTConfig(
        text_config=sizes, vision_config=sizes | {"image_size": 48, "patch_size": 16}
    )
    config.projection_dim = 8
    transformers.OwlViTForObjectDetection(config).save_pretrained(tmp_path)
    for name in "vocab.json", "merges.txt":
        shutil.copy(published.download() / name, tmp_path)
    return tmp_path


def assert_equal_to_transformers(ours, folder, picture):
    import torch

    theirs = transformers.OwlViTForObjectDetection.from_pretrained(folder)
    side = theirs.config.vision_config.image_size
    pixels = transformers.OwlViTImageProcessorPil(size={"height": side, "width": side})
    tokenizer = transformers.CLIPTokenizer.from_pretrained(published.download(), pad_token="!")
    tokens = tokenizer(TEXTS, padding="max_length", max_length=16, truncation=True)
    with torch.no_grad():
        expected = theirs(
            **{name: torch.tensor(value) for name, value in tokens.items()},
            **pixels(picture, return_tensors="pt"),
        )
    found, _ = ours.every_box(picture)
    logits = queries.logits(found.features, ours.texts(TEXTS))
    np.testing.assert_allclose(logits, expected.logits[0], atol=1e-3)
    x, y, width, height = expected.pred_boxes[0].numpy().T
    corners = np.stack([y - height / 2, x - width / 2, y + height / 2, x + width / 2], 1)
    np.testing.assert_allclose(found.boxes, corners.clip(0, 1), atol=1e-3)


def test_the_published_weights(owl, picture):
    assert_equal_to_transformers(owl, published.download(), picture)
    assert owl.identity == "owl-vit/1/4dbe0399f0b7"  # Stored models name it.
    assert detector.load(str(published.download())).identity == owl.identity


def test_it_finds_the_cup_and_describes_a_given_box(owl, picture):
    (found,) = owl([picture])
    assert found.features.shape == (100, 514) and found.scores == sorted(found.scores)[::-1]
    cup = np.array([[0.05, 0.29, 0.72, 0.68]])
    row = pairwise_iou(cup, found.boxes[:5]).argmax()
    assert pairwise_iou(cup, found.boxes)[0, row] > 0.7 and found.labels[row] in ("cup", "coffee")
    drawn, own = owl([picture], [np.concatenate([cup, found.boxes[[row]]])])[0].features
    np.testing.assert_allclose(own, found.features[row])
    assert owl.things[0][queries.logits(drawn[None], owl.things[1]).argmax()] in ("cup", "coffee")
    # The shipped queries are those of the list beside them.
    words, shipped = owl.things
    np.testing.assert_allclose(owl.name_queries(words[::99]), shipped[::99], atol=1e-3)


@pytest.mark.parametrize("speed", [Speed(precision="int8"), Speed(True, "bfloat16")])
def test_at_other_speeds_it_finds_the_same_things(owl, picture, speed):
    other = detector.load(None, speed)
    (exact,), (found,) = owl([picture]), other([picture])
    assert found.extractor == exact.extractor
    overlaps = pairwise_iou(exact.boxes[:3], found.boxes)
    assert overlaps.max(1).min() > (0.7 if speed.fast else 0.95)
    same = found.features[overlaps.argmax(1)]
    logits = (queries.logits(each, owl.things[1]) for each in (exact.features[:3], same))
    assert np.median(np.abs(np.subtract(*logits))) < (1 if speed.fast else 0.1)


@pytest.mark.parametrize(("bits", "error"), [("float32", 1e-5), ("bfloat16", 0.02), ("int8", 0.03)])
def test_a_linear_layer_in_each_precision(bits, error):
    rng = np.random.default_rng(0)
    kernel, bias = rng.normal(size=(5, 64)) * [[1], [100], [0.01], [1], [0]], rng.normal(size=5)
    tokens = (rng.normal(size=(1, 4, 64)) + 1) * [[1], [1000], [0.001], [0]]
    layer = precision.Linear(np.float32(kernel), np.float32(bias), bits)
    found = tf.function(layer, jit_compile=True)(np.float32(tokens))
    # Each token and each unit is as exact as its own size allows.
    sizes = np.linalg.norm(tokens, axis=2)[..., None] * np.linalg.norm(kernel, axis=1) / 8
    assert (np.abs(found - (tokens @ kernel.T + bias)) <= error * sizes + 1e-6).all()


def test_batches_on_two_devices_give_what_one_photo_at_a_time_does(tiny, picture, monkeypatch):
    pictures = [picture.rotate(30 * n) for n in range(8)]
    alone = detector.load(str(tiny), EXACT)
    expected = [alone.detect(each) for each in pictures]
    monkeypatch.setattr(replicas, "devices", lambda: (["/device:CPU:0", "/device:CPU:1"], 3))
    together = detector.load(str(tiny), EXACT)
    found = dict(together.detect_each(enumerate(pictures)))
    assert list(found) == list(range(8))
    for ours, theirs in zip(found.values(), expected, strict=True):
        np.testing.assert_allclose(ours.features, theirs.features, atol=1e-4)
    proposers = together._replicas()._proposers.values()
    assert [each.weights[0].device[-5:] for each in proposers] == ["CPU:0", "CPU:1"]


def test_a_users_weights_are_another_detector(tiny, picture):
    own = detector.load(str(tiny), EXACT)
    assert_equal_to_transformers(own, tiny, picture)
    assert own([picture])[0].features.shape[1] == 10
    with pytest.raises(UserError, match="those of owl-vit/1/4dbe0399f0b7 are needed"):
        detector.load_for("owl-vit/1/4dbe0399f0b7", str(tiny))

    (tiny / "config.json").write_text(json.dumps({"model_type": "owlvit"})[:-1])
    with pytest.raises(UserError, match="are damaged"):
        detector.load(str(tiny))([picture])
    (tiny / "merges.txt").unlink()
    with pytest.raises(UserError, match=r"has no merges\.txt"):
        detector.load(str(tiny))
