"""The files that the field's data sets and tools write. All of them here are made up."""

import csv
import gzip
import io
import json
import shutil
import tarfile

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image as Picture
from pyarrow import parquet

from tests import support
from wsgg.data import photo_files
from wsgg.sources import annotated_photos, formats
from wsgg.sources.columns import Named
from wsgg.sources.image import Image
from wsgg.utils.errors import UserError

FILES = support.ROOT / "tests/data/field"
CAPTIONS = [
    "A poster with a logo, photo, text, and a border on a wall",
    "A goat stands on a rock",
    "A girl holds a kite",
]
NAMES = ["a.jpg", "b.jpg", "c.jpg"]
GRAPHS = [
    *("visual_genome/scene_graphs.json", "gqa_sceneGraphs.json", "psg.json"),
    "open_images/annotations-vrd.csv",
]


def photo(number):
    """Its width tells which it is."""
    data = io.BytesIO()
    Picture.new("RGB", (10 + number, 8)).save(data, "JPEG")
    return data.getvalue()


def write_photos(folder, names=NAMES):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(photo(number))


def write_tar(path, members):
    with tarfile.open(path, "w") as tar:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))


def write_parquet(path, **columns):
    parquet.write_table(pa.table(columns), path, row_group_size=2)


def write_layout(kind, folder):
    """Three photos with the CAPTIONS, as that tool keeps them."""
    if kind not in ("tar", "photos in parquet", "img2dataset parquet", "conceptual"):
        write_photos(folder)
    match kind:
        case "text_beside_photos":
            shutil.copytree(FILES / kind, folder, dirs_exist_ok=True)
        case "map":
            entries = {name: [text] for name, text in zip(NAMES, CAPTIONS, strict=True)}
            (folder / "captions.json").write_text(json.dumps(entries))
        case "metadata.csv":
            with (folder / kind).open("w") as file:
                csv.writer(file).writerows(
                    [("file_name", "text"), *zip(NAMES, CAPTIONS, strict=True)]
                )
        case "metadata.parquet":
            write_parquet(folder / kind, file_name=NAMES, caption=[[text] for text in CAPTIONS])
        case "photos in parquet":
            photos = [{"bytes": photo(n), "path": name} for n, name in enumerate(NAMES)]
            write_parquet(folder / "part-0.parquet", image=photos, text=CAPTIONS, filename=NAMES)
        case "img2dataset parquet":
            write_parquet(
                folder / "00000.parquet",
                caption=["Gone", *CAPTIONS],
                key=["0", "1", "2", "3"],
                status=["failed_to_download", *["success"] * 3],
                jpg=[None, *map(photo, range(3))],
            )
        case "tar":
            for shard, numbers in enumerate([[0, 1], [2]]):
                members = {f"./{n % 2}.jpg": photo(n) for n in numbers}
                members |= {f"./{n % 2}.txt": CAPTIONS[n].encode() for n in numbers}
                write_tar(folder / f"{shard}.tar", members | {"0.json": b"{}", "../x.jpg": b""})
            write_parquet(folder / "0.parquet", caption=["Not this"], key=["0"])
        case "conceptual":
            write_photos(folder, ["0.jpg", "1.jpg", "3.jpg"])
            texts = [*CAPTIONS[:2], "Its photo is gone", CAPTIONS[2]]
            lines = (f"{text}\thttps://example.org/{9 - n}.jpg\n" for n, text in enumerate(texts))
            (folder / "GCC.tsv").write_text("".join(lines))
        case _:
            shutil.copy(FILES / kind, folder)


@pytest.mark.parametrize(
    "kind",
    [
        *("karpathy.json", "blip.json", "open_clip.tsv", "metadata.jsonl", "metadata.csv", "map"),
        *("metadata.parquet", "photos in parquet", "img2dataset parquet", "tar", "conceptual"),
        "text_beside_photos",
    ],
)
def test_each_photo_gets_its_own_caption_from_what_lies_in_its_folder(kind, tmp_path):
    write_layout(kind, tmp_path)
    (tmp_path / "notes.txt").write_text("Taken in May")
    photos = photo_files.find(tmp_path)
    found = annotated_photos.by_photo([str(tmp_path)], photos, Named())
    by_width = {photo_files.read(photos[n], 99).width: image.captions for n, image in found.items()}
    assert by_width == {10 + number: [caption] for number, caption in enumerate(CAPTIONS)}


def test_splits_come_from_the_file_or_from_the_folders(tmp_path):
    assert [i.split for i in formats.source(FILES / "karpathy.json").images] == [
        *("train", "train", "val")
    ]
    for split in "train", "validation":
        write_layout("metadata.jsonl", tmp_path / split)
    found = {image.file: image.split for image in formats.source(tmp_path).images}
    assert len(found) == 6 and (found["train/a.jpg"], found["validation/a.jpg"]) == ("train", "val")


def test_a_folder_with_two_caption_files_or_none_is_refused(tmp_path):
    write_photos(tmp_path)
    with pytest.raises(UserError, match="holds no captions"):
        formats.source(tmp_path)
    for name in "blip.json", "open_clip.tsv":
        shutil.copy(FILES / name, tmp_path)
    with pytest.raises(UserError, match=r"both blip\.json and open_clip\.tsv hold captions"):
        formats.source(tmp_path)


def test_conceptual_photos_that_count_from_one_are_refused(tmp_path):
    write_layout("conceptual", tmp_path)
    (tmp_path / "0.jpg").rename(tmp_path / "4.jpg")
    hints = formats.Hints(photos=photo_files.find(tmp_path))
    with pytest.raises(UserError, match="numbered from 0"):
        list(formats.source(tmp_path / "GCC.tsv", hints).images)


@pytest.mark.parametrize("name", GRAPHS)
def test_a_goat_on_a_rock_in_each_data_sets_format(name):
    (image,) = formats.source(FILES / name).images
    assert isinstance(image, Image) and image.key.id == "7"
    assert image.annotations.words == [("goat", "on", "rock")]
    np.testing.assert_allclose(image.annotations.subject_boxes, [[0.125, 0.125, 0.625, 0.375]])
    np.testing.assert_allclose(image.annotations.object_boxes, [[0.5, 0, 1, 0.5]])
    nodes = ["goat:wooden", "rock"] if "open_images" in name else ["goat", "rock", "tree"]
    assert image.graphs[0].nodes == nodes


def test_score_takes_them_on_both_sides():
    flags = f"--predictions={FILES / GRAPHS[3]}", f"--annotations={FILES / GRAPHS[1]}"
    assert "recall, per image            100.00" in support.run("score", *flags)
    with pytest.raises(UserError, match="holds captions, and no graphs"):
        list(formats.graphs(FILES / "open_clip.tsv"))


@pytest.mark.parametrize(
    ("name", "data", "seems"),
    [
        ("a.csv", gzip.compress(b"image,caption"), "compressed"),
        ("a.txt", photo(0), "a photo"),
        ("a.xml", b"<?xml version='1.0'?><annotation/>", "XML"),
        ("a.json", b'{"version": "5", "shapes": []}', "a JSON object .* 'version'"),
        ("a.json", b'{"annotations": [{"bbox": [0, 0, 1, 1]}]}', "COCO's boxes"),
        ("a.jsonl", b'{"image": "a.jpg", "label": 3}', r"keys \['image', 'label'\]"),
    ],
)
def test_an_unknown_file_is_told_what_it_seems_and_what_is_accepted(name, data, seems, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(UserError, match=f"{seems}.*Accepted are"):
        list(formats.source(tmp_path / name).images)


def test_a_damaged_archive_is_a_photo_that_cant_be_read(tmp_path):
    write_layout("tar", tmp_path)
    (tmp_path / "0.tar").write_bytes((tmp_path / "0.tar").read_bytes()[:700])
    photos = photo_files.find(tmp_path)
    assert list(photos) == ["0.tar", "1.tar/0.jpg"]
    with pytest.raises(photo_files.UnreadableError, match="unexpected end of data"):
        photo_files.read(photos["0.tar"], 99)


def test_heic_is_read_upright(tmp_path):
    pixels = np.zeros((64, 128, 3), np.uint8)
    pixels[:, :64] = 255
    exif = Picture.Exif()
    exif[274] = 6  # The stored left side is the top.
    Picture.fromarray(pixels).save(tmp_path / "a.HEIC", "HEIF", exif=exif.tobytes())
    read = photo_files.read(photo_files.find(tmp_path)["a.HEIC"], 999)
    assert (read.width, read.height) == (64, 128)
    assert read.picture.getpixel((32, 9))[0] > 200 > 50 > read.picture.getpixel((32, 120))[0]
