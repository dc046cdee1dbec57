import functools
import gzip
import http.server
import os
import pickle
import threading
import zipfile

import h5py
import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest

from tests import layouts
from wsgg.building import vectors
from wsgg.sources import downloads, formats, pickles, visual_genome
from wsgg.sources.image import Dropped
from wsgg.utils.errors import UserError

ROWS = [(7, "a dog, running"), (8, 'a "stop" sign'), (7, "a cat")]
MAN = {"name": "Man", "x": 40, "y": 50, "w": 160, "h": 50}
HORSE = {"names": ["horse"], "x": 0, "y": 0, "w": 400, "h": 200}
RELATIONSHIPS = {"relationships": [{"subject": MAN, "predicate": "ON", "object": HORSE}]}


def captions(path):
    return [(image.id, *image.captions) for image in formats.each_caption(path)]


def test_public_caption_files(tmp_path):
    listed = [{"image_id": n, "id": 99, "caption": text} for n, text in ROWS]
    coco = {"images": [{"id": 7}, {"id": 8}], "annotations": listed}
    assert captions(layouts.write_json(tmp_path / "a.json", coco)) == ROWS
    assert captions(layouts.write_json(tmp_path / "b.json", listed)) == ROWS
    regions = [{"regions": [{"phrase": "x"}, {"phrase": "y"}], "id": 1}]
    assert captions(layouts.write_json(tmp_path / "c.json", regions)) == [(1, "x"), (1, "y")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.json", '{"images": [{"id": 1}', "isn't whole JSON"),
        ("t.json", "", "isn't whole JSON"),
        ("t.json", '{"annotations": [{"image_id": 1}]}', "caption 1: .* lacks 'caption'"),
        ("t.jsonl", '{"id": 1}\n\n{"id": 2', "line 3: isn't one whole JSON object"),
        ("t.jsonl", '{"objects": []}', "line 1: needs an id"),
        ("t.jsonl", '{"id": 1, "captions": [1]}', "captions must be a list of strings"),
        ("t.jsonl", '{"id": 1, "relations": [{"subject": 0, "predicate": "on"}]}', "subject is 0"),
        (
            "t.jsonl",
            '{"id": 5, "objects": [{"name": "a", "box": [3, 4, 50, 60]}]}',
            r"line 1 \(id 5\): the box \[3, 4, 50, 60\] looks like pixels",
        ),
    ],
)
def test_bad_annotations(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=f"{name}: .*{message}"):
        list(formats.source(tmp_path / name).images)


def check_man_on_horse(image):
    """A photo 400 wide and 200 high, with the man at x 40 to 200 and y 50 to 100."""
    assert image.annotations.words == [("man", "on", "horse")]
    np.testing.assert_allclose(image.annotations.subject_boxes, [[0.25, 0.1, 0.5, 0.5]], atol=2e-3)
    np.testing.assert_allclose(image.annotations.object_boxes, [[0, 0, 1, 1]], atol=2e-3)
    assert image.graphs == [(["man", "horse"], [(0, "on", 1)])]


def test_relationships_json(tmp_path):
    entries = [RELATIONSHIPS | {"image_id": 3}, RELATIONSHIPS]
    path = layouts.write_json(tmp_path / "relationships.json", entries)
    with pytest.raises(UserError, match=r"needs image_data\.json"):
        list(formats.source(path).images)
    layouts.write_json(tmp_path / "image_data.json", [{"image_id": 3, "width": 400, "height": 200}])
    image, dropped = formats.source(path).images
    check_man_on_horse(image)
    assert dropped == Dropped(f"{path}: image 2", "no image_id")


def write_sgg(folder, sizes):
    """The man on the horse is in the last of two images, with a hat that is in no relation."""
    layouts.write_json(folder / "image_data.json", sizes)
    names = {
        "idx_to_label": {"1": "horse", "2": "man", "3": "hat"},
        "idx_to_predicate": {"1": "on"},
    }
    layouts.write_json(folder / "VG-SGG-dicts.json", names)
    with h5py.File(folder / "VG-SGG.h5", "w") as file:
        file.update(
            split=[0, 2],
            img_to_first_box=[0, 1],
            img_to_last_box=[0, 3],
            img_to_first_rel=[-1, 0],
            img_to_last_rel=[-1, 0],
            labels=[[1], [1], [2], [3]],
            predicates=[[1]],
            relationships=[[2, 1]],
            boxes_1024=[[1, 1, 1, 1], [512, 256, 1024, 512], [307, 192, 410, 128], [9, 9, 4, 4]],
        )
    return formats.source(folder / "VG-SGG.h5")


@pytest.mark.parametrize(("ids", "last"), [((5, 1592, 6), 6), ((5, 1592), 1592)])
def test_vg_sgg_h5_with_and_without_the_corrupt_images(tmp_path, ids, last):
    source = write_sgg(tmp_path, [{"image_id": n, "width": 400, "height": 200} for n in ids])
    dropped, image = source.images
    assert (dropped.reason, image.id, image.split) == ("no relations", last, "test")
    assert (source.entities, source.predicates) == (["horse", "man", "hat"], ["on"])
    assert image.objects.names == ["horse", "man", "hat"]
    check_man_on_horse(image)


def test_wrong_sizes_in_image_data_json(tmp_path):
    def images(width, height):
        sizes = [{"image_id": n, "width": width, "height": height} for n in (5, 3)]
        _, scaled = write_sgg(tmp_path, sizes).images
        (in_pixels,) = formats.source(path).images
        return scaled, in_pixels

    path = layouts.write_json(tmp_path / "relationships.json", [RELATIONSHIPS | {"image_id": 3}])
    for image in images(200, 400):
        check_man_on_horse(image)
    assert "size in image_data.json is wrong" in images(100, 90)[1].reason
    for folder in "VG_100K", "VG_100K_2":
        (tmp_path / folder).mkdir()
        PIL.Image.new("RGB", (400, 200)).save(tmp_path / folder / "3.jpg")
    for image in images(100, 90):
        check_man_on_horse(image)


def test_the_first_5000_training_images_of_xus_split_are_for_validation(tmp_path, monkeypatch):
    layouts.write_benchmark(tmp_path, 20)
    monkeypatch.setattr(visual_genome, "_XU_IMAGES", 20)
    monkeypatch.setattr(visual_genome, "_XU_VALIDATION", 3)
    every = formats.source(tmp_path / "VG-SGG.h5").images
    splits = [image.split for image in every if not isinstance(image, Dropped)]
    assert splits[:4] == ["val", "val", "val", "train"] and splits.count("val") == 3


def test_vrd(tmp_path):
    man = {"category": 1, "bbox": [50, 100, 40, 200]}
    horse = {"category": 0, "bbox": [0, 200, 0, 400]}
    relations = [{"subject": man, "predicate": 0, "object": horse}]
    path = layouts.write_json(tmp_path / "annotations_test.json", {"a.jpg": relations, "b.jpg": []})
    layouts.write_json(tmp_path / "objects.json", ["horse", "man"])
    layouts.write_json(tmp_path / "predicates.json", ["on"])
    (tmp_path / "sg_test_images").mkdir()
    PIL.Image.new("RGB", (400, 200)).save(tmp_path / "sg_test_images/a.jpg")
    image, dropped = formats.source(path).images
    assert (image.id, image.split, dropped.reason) == ("a.jpg", "test", "no photo")
    check_man_on_horse(image)

    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Orientation] = 8  # Upright, its left side is at the bottom.
    PIL.Image.new("RGB", (400, 200)).save(tmp_path / "sg_test_images/a.jpg", exif=exif)
    image, _ = formats.source(path).images
    np.testing.assert_allclose(image.annotations.subject_boxes, [[0.5, 0.25, 0.9, 0.5]])


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_pickles_of_plain_data_load(tmp_path, protocol):
    numbers = np.arange(6, dtype=">i4").reshape(2, 3).T
    value = [numbers, np.array([[1], "x"], object), np.float32(0.5), np.array(["ab"]), np.zeros(0)]
    (tmp_path / "p").write_bytes(pickle.dumps({"a": value, "b": {1}}, protocol))
    loaded = pickles.load(tmp_path / "p")
    assert [np.asarray(each).tolist() for each in loaded["a"]] == [each.tolist() for each in value]


def test_a_pickle_cannot_run_code(tmp_path):
    class Calls:
        def __init__(self, *call):
            self.call = call

        def __reduce__(self):
            return self.call

    made = tmp_path / "made"
    for value in [
        np.array([Calls(os.mkdir, (str(made),))], object),
        Calls(eval, ("1",)),
        Calls(np.ndarray, ((1,), "O", b"12345678")),
    ]:
        (tmp_path / "p").write_bytes(pickle.dumps(value))
        with pytest.raises(UserError, match="isn't a pickle of plain data"):
            pickles.load(tmp_path / "p")
    assert not made.exists()


def test_word_vector_formats_agree(tmp_path):
    import spacy

    rows = layouts.write_vectors(tmp_path / "glove.txt")
    text = (tmp_path / "glove.txt").read_text()
    (tmp_path / "w2v.vec").write_text(f"{len(rows)} 4\n" + text.replace("\n", " \r\n"))
    (tmp_path / "spaced.txt").write_text(text + ". . . 1 2 3 4\n")
    (tmp_path / "glove.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "glove.zip", "w") as archive:
        archive.writestr("glove.6B.50d.txt", "man 1\n")
        archive.writestr("glove.6B.300d.txt", text)
    np.savez(tmp_path / "arrays.npz", words=layouts.WORDS, vectors=rows)
    nlp = spacy.blank("en")
    nlp.vocab.vectors = spacy.vectors.Vectors(strings=nlp.vocab.strings, data=rows[::-1].copy())
    for at, word in enumerate(layouts.WORDS):  # As in its models, only the keys are by frequency.
        for form in word, word.title():
            nlp.vocab.vectors.add(nlp.vocab.strings.add(form), row=len(rows) - 1 - at)
    nlp.to_disk(tmp_path / "spacy")
    for path in tmp_path.iterdir():
        table = vectors.select(str(path), {"red", "unicorn", "."}, common=2)
        assert list(table) == ["man", "horse", "red"], path
        np.testing.assert_allclose(list(table.values()), rows[[0, 1, 7]], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [("a 1 2\nb 1\n", "'b' isn't 2 finite"), ("a 1 x\n", "'a' isn't numbers"), ("", "holds no")],
)
def test_bad_word_vectors(tmp_path, text, message):
    (tmp_path / "v.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        vectors.select(str(tmp_path / "v.txt"), {"b"})


def test_public_files_come_from_the_manual_folder_or_else_a_download(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for folder in "served", "manual":
        (tmp_path / folder).mkdir()
        with zipfile.ZipFile(tmp_path / folder / f"{folder}.zip", "w") as archive:
            archive.writestr("inner/x.json", folder)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def get(archive):
            url = f"http://127.0.0.1:{server.server_port}/{archive}"
            return downloads.Downloads(tmp_path / "manual").get(downloads.Public("x.json", url))

        assert get("served.zip").read_text() == "served"
        assert get("manual.zip").read_text() == "manual"
        with pytest.raises(UserError, match=r"gone\.zip: download it by hand into"):
            get("gone.zip")
        server.shutdown()
    assert get("served.zip").read_text() == "served"
    nested = tmp_path / "manual/metadata/VG/prep"  # as VSPNet's own code has it
    nested.mkdir(parents=True)
    (nested / "x.json").write_text("unpacked")
    assert get("gone.zip").read_text() == "unpacked"
