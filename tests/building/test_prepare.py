import json
import os
import shutil
import subprocess
import sys
from subprocess import PIPE

import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests import forked, layouts, support
from wsgg import config
from wsgg.building import build, shards
from wsgg.building.vocabularies import EVERY_ROLE, Classes
from wsgg.config import checks
from wsgg.data import vocabulary
from wsgg.data.reader import RecordReader
from wsgg.data.roles import Role
from wsgg.parsing.parser import Parser
from wsgg.sources import formats
from wsgg.utils.errors import UserError

BOXES = [[0.1, 0.2, 0.5, 0.6], [0.0, 0.5, 1.0, 1.0]]
# The command, held half way: left to run, it could finish before a test has looked.
STUCK = """
import runpy
from wsgg.building import build
build.features.load = lambda *_: input("stuck\\n")
runpy.run_module("wsgg.prepare", run_name="__main__", alter_sys=True)
"""


def graph(image_id, boxed=True, **fields):
    objects = [{"name": "Man", "attributes": ["red"]}, {"name": "horse"}]
    if boxed:
        objects = [each | {"box": box} for each, box in zip(objects, BOXES, strict=True)]
    relations = [{"subject": 0, "predicate": "on", "object": 1}]
    return {"id": image_id, "objects": objects, "relations": relations} | fields


@pytest.fixture
def folder(tmp_path):
    layouts.write_vectors(tmp_path / "glove.txt")
    for n in range(30):
        layouts.write_features(tmp_path / f"features/{n}.npz", n, count=2 + n % 4)
    return tmp_path


def prepare(folder, lines, name="out", **options):
    path = layouts.write_lines(folder / "in.jsonl", lines) if isinstance(lines, list) else lines
    arguments = [formats.source(path)], str(folder / "glove.txt"), Parser(), folder / "features"
    build.Build(*arguments, **options).run(folder / name)
    return config.load(folder / name / "pipeline.pbtxt")


def read(pipeline, name):
    reader = RecordReader(config.reader(pipeline, name), name)
    return list(reader)


def flags(folder, annotations, output="out"):
    given = {"annotations": annotations, "features": "features", "word_vectors": "glove.txt"}
    return [f"--{key}={folder / value}" for key, value in (given | {"output_dir": output}).items()]


def test_records_hold_what_was_given_for_our_reader_and_for_tfds(folder):
    labels = {"proposal_labels": ["a", "b", "c"], "proposal_scores": [0.5, 0.25, 0.1]}
    arrays = layouts.write_features(folder / "features/sub/é x.npz", num_proposals=2, **labels)
    lines = [graph("x", file="sub/é x.JPG"), graph(1, False), graph(2, split="Validation")]
    pipeline = prepare(folder, [*lines, {"id": 3}, graph(4, split="test")])
    named, unboxed = read(pipeline, "train_reader")
    assert [read(pipeline, name)[0].id() for name in config.READERS] == ["x", 2, 4]
    boxes, features = named.proposals(8, 99)
    np.testing.assert_array_equal(boxes, arrays["proposals"][:2])
    np.testing.assert_array_equal(features, arrays["proposal_features"][:2].astype(np.float32))
    assert named.text_graphs() == unboxed.text_graphs() == [(["Man:red", "horse"], [(0, "on", 1)])]
    np.testing.assert_allclose(named.annotations().object_boxes, BOXES[1:])
    assert not unboxed.annotations().words

    reader = config.reader(pipeline, "train_reader")
    assert (reader.feature_dimensions, reader.max_n_proposal) == (8, 4)
    assert "Dropped 1: no captions, objects or relations" in (folder / "out/report.txt").read_text()
    assert "in.jsonl: line 4 (id 3)" in (folder / "out/dropped.txt").read_text()

    builder = tfds.builder_from_directory(folder / "out")
    assert {n: s.num_examples for n, s in builder.info.splits.items()} == {
        "train": 2,
        "val": 1,
        "test": 1,
    }
    first, _ = tfds.as_numpy(builder.as_dataset(split="train"))
    np.testing.assert_array_equal(first["image/proposal/feature"], features.ravel())
    assert first["image/proposal/label"].tolist() == [b"a", b"b"]
    assert first["image/proposal/score"].tolist() == [0.5, 0.25]


def test_validation_is_set_aside_by_id_and_chooses_no_word(folder):
    lines = [graph(n, boxed=n % 3 == 0) for n in range(30)]
    chosen = {record.id() for record in read(prepare(folder, lines), "eval_reader")}
    assert len(chosen) == 3 and all(n % 3 == 0 for n in chosen)
    lines[min(chosen)]["objects"][0]["name"] = "dog"
    again = prepare(folder, lines[::-1], "again")
    assert {record.id() for record in read(again, "eval_reader")} == chosen
    assert {record.id() for record in read(again, "train_reader")} == set(range(30)) - chosen
    assert (folder / "again/vocab.txt").read_text() == "man\t27\nhorse\t27\nred\t27\non\t27\n"
    assert "dog" not in (folder / "again/vocab-closed.txt").read_text()


@support.needs_spacy
def test_captions_give_the_same_graphs_from_lines_a_table_or_parse(folder):
    rows = [(0, "men riding a horse"), (1, "a dog on a hat"), (0, "a red hat")]
    (folder / "t.csv").write_text("id,caption\n" + "".join(f"{n},{text}\n" for n, text in rows))
    support.run("parse", f"--captions={folder}/t.csv", f"--output={folder}/p.jsonl", "--workers=1")
    lines = [graph(n, captions=[text for m, text in rows if m == n]) for n in (0, 1)]
    inputs = [
        (lines, {}),
        (folder / "t.csv", {}),
        (folder / "p.jsonl", {}),
        ([graph(0), graph(1)], {"captions": formats.source(folder / "t.csv")}),
    ]
    for number, (given, options) in enumerate(inputs):
        options |= {"validation_images": 0, "classes": Classes([("man", 0), ("on", 0)], EVERY_ROLE)}
        options |= {"match_inflections": True}
        first, _ = read(prepare(folder, given, str(number), **options), "train_reader")
        assert first.text_graphs() == [(["man", "horse"], [(0, "riding", 1)]), (["hat:red"], [])]


@pytest.mark.parametrize(
    ("lines", "arrays", "message"),
    [
        ([graph(77)], {}, r"in.jsonl: line 2 \(id 77\): .* no feature file, such as .*/77.npz"),
        ([graph("0")], {}, r"in.jsonl: line 2 .* repeats the id '0', of .*in.jsonl: line 1"),
        ([graph("x", file="0.jpg")], {}, "line 2 .*/0.npz is another image's too"),
        ([graph(1)], {"proposals": [[0, 0, 30, 40]] * 3}, "1.npz: .* looks like pixels"),
        ([graph(1)], {"proposals": [[0.5, 0.5, 0.2, 0.2]] * 3}, "1.npz: .* ends before it starts"),
        ([graph(1)], {"width": 5}, "npz: its features are . wide, and the first"),
        ([graph(1)], {"proposal_features": np.full((3, 8), np.nan)}, "1.npz: .* isn't finite"),
        ([graph(1)], {"proposal_features": np.ones((2, 8))}, "1.npz: .* a row for each of 3"),
        ([graph(1)], {"proposal_scores": [1]}, "1.npz: proposal_scores must hold one"),
        ([graph(1)], {"proposal_scores": [1, np.nan, 1]}, "1.npz: proposal_scores .* finite"),
        ([graph(1)], {"count": 2049}, "1.npz: .* the limit is 2048"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(folder, lines, arrays, message):
    layouts.write_features(folder / "features/1.npz", **arrays)
    with pytest.raises(UserError, match=message):
        prepare(folder, [graph(0), *lines])
    assert sorted(os.listdir(folder)) == ["features", "glove.txt", "in.jsonl"]


def by_file(pipeline, name):
    return {record.text("image/filename"): record for record in read(pipeline, name)}


@support.needs_spacy
def test_a_caption_file_gives_its_splits_and_never_another_photos_caption(folder):
    graphs = support.FAULTS / "graphs.jsonl"
    pipeline = prepare(
        folder, graphs, captions=formats.source(support.FAULTS / "split_captions.csv")
    )
    splits = [sorted(by_file(pipeline, name)) for name in config.READERS]
    assert splits == [[f"p{n}.jpg" for n in part] for part in (range(4), (4, 5), range(6, 10))]
    with pytest.raises(UserError, match=r"line 2: its id '1' and its file 'p0.jpg' disagree"):
        prepare(folder, graphs, "b", captions=formats.source(support.FAULTS / "ids_captions.csv"))
    (folder / "c.csv").write_text("image,caption,split\n1.jpg,a dog,test")
    with pytest.raises(UserError, match="line 2: gives the image 1 the split 'test', but"):
        prepare(folder, [graph(1, split="train")], "c", captions=formats.source(folder / "c.csv"))


@support.needs_spacy
def test_features_are_found_by_the_rows_file_before_its_id(folder):
    path = support.FAULTS / "id_vs_file.csv"
    for file, record in by_file(prepare(folder, path, validation_images=0), "train_reader").items():
        stored = np.load(folder / "features" / file.replace("jpg", "npz"))
        np.testing.assert_array_equal(record.proposals(8, 9)[0], stored["proposals"])
    (folder / "features/10.npz").unlink()
    with pytest.raises(UserError, match="line 3: the image 2 has no feature file"):
        prepare(folder, path, "missing")
    lines = [graph(n, file=f"{n + 1}.jpg") for n in range(10)]
    with pytest.raises(UserError, match="could be about 1 or 0; name the files"):
        prepare(folder, lines, "by id")


@support.needs_spacy
def test_rows_that_spell_one_photo_differently_are_one_image(folder):
    for name in "p0.jpg", "sub/p1.jpg", "caf\udce9.jpg", "caf\udce8.jpg":
        layouts.write_features(folder / f"features/{name}.npz")
    for copy in "VG_100K", "VG_100K_2":
        layouts.write_features(folder / f"features/{copy}/77.jpg.npz")
    (folder / "t.csv").write_text("image,caption,split\np0,a dog,\nP0.JPG,a hat,test\np1,a man,")
    lines = [graph(5, file="sub/p1.jpg"), graph(77), graph("caf\udce9.jpg"), graph("caf\udce8.jpg")]
    sources = map(
        formats.source, [folder / "t.csv", layouts.write_lines(folder / "g.jsonl", lines)]
    )
    arguments = list(sources), str(folder / "glove.txt"), Parser(), folder / "features"
    build.Build(*arguments, validation_images=0).run(folder / "out")
    pipeline = config.load(folder / "out/pipeline.pbtxt")
    (tested,), trained = read(pipeline, "test_reader"), read(pipeline, "train_reader")
    assert tested.captions() == ["a dog", "a hat"]
    assert [record.id() for record in trained] == [5, 77, "caf\udce9.jpg", "caf\udce8.jpg"]
    assert trained[0].captions() == ["a man"] and trained[0].objects().names == ["Man", "horse"]

    for rows, message in [
        ("1,p0.jpg,a\n1,sub/p1.jpg,b", "gives the image 1 the file 'p0.jpg', but"),
        ("1,p0.jpg,a\n2,p0.jpg,b", "another image's too"),
        ("1,,a\n2,1.jpg,b", "another image's too"),
        (",p1.jpg,a\n,sub/p1.jpg,b", "another image's too"),
    ]:
        (folder / "t.csv").write_text(f"image_id,file,caption\n{rows}")
        with pytest.raises(UserError, match=message):
            prepare(folder, folder / "t.csv", "refused")


@support.needs_spacy
@pytest.mark.parametrize("boxed", [0, 3, 4])
def test_boxes_for_evaluation_take_no_word_away_and_words_have_their_roles(folder, boxed):
    captions = {"captions": ["a dog near a red hat"]}
    lines = [(graph(n) if n < boxed else {"id": n}) | captions for n in range(30)]
    options = config.model_options(prepare(folder, lines)).preprocess_options
    closed = vocabulary.load(options)["closed"]
    expected = {"dog": Role.OBJECT, "hat": Role.OBJECT, "near": Role.PREDICATE}
    if boxed > 3:  # Validation takes three.
        expected |= {"man": Role.OBJECT, "horse": Role.OBJECT, "on": Role.PREDICATE}
    assert closed.roles == expected and len(closed) == len(expected) + 1


def test_the_improved_recipe_is_the_default_and_either_is_sized_to_the_data(folder):
    lines = [graph(n) for n in range(30)]
    improved, papers = prepare(folder, lines), prepare(folder, lines, "paper", recipe="paper")
    assert config.model_name(improved) == "Pairwise"
    assert improved.train_config.learning_rate_schedule.polynomial_decay.decay_steps == 500
    assert config.model_options(papers).detection_options.predict_attributes
    for pipeline in improved, papers:
        checks.check(pipeline)
        assert (
            pipeline.train_config.max_steps,
            config.serving_reader(pipeline).max_n_proposal,
        ) == (500, 5)


def test_a_folder_in_use_is_never_replaced(folder):
    with pytest.raises(UserError, match="features: already holds something"):
        prepare(folder, [graph(0)], "features")


def test_a_killed_run_never_looks_finished_and_is_cleared_away(folder):
    layouts.write_lines(folder / "in.jsonl", map(graph, range(30)))
    command = [sys.executable, "-c", STUCK, *flags(folder, "in.jsonl")]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, cwd=support.ROOT) as process:
        assert "stuck\n" in process.stdout
        assert list(folder.glob(".out.partial-new/work/*"))
        with pytest.raises(UserError, match="another command is writing it"):
            prepare(folder, folder / "in.jsonl")
        process.kill()
    assert not (folder / "out").exists()
    prepare(folder, folder / "in.jsonl")
    assert sorted(os.listdir(folder)) == ["features", "glove.txt", "in.jsonl", "out"]


@support.needs_spacy
def test_beam_writes_the_same_shards(folder, monkeypatch):
    monkeypatch.setattr(
        shards.shard_utils.ShardConfig, "get_number_shards", lambda _, __, n: n // 2
    )
    lines = [graph(n, captions=[f"a {layouts.WORDS[n % 4]} on a hat"]) for n in range(30)]
    prepare(folder, lines, "here")
    prepare(folder, lines, "beam", beam_options="--runner=FnApiRunner")
    here, beam = (
        {path.name: data for path, data in support.contents(folder / name).items()}
        for name in ("here", "beam")
    )
    assert here == beam and "wsgg-train.tfrecord-00012-of-00013" in here
    ids = [int(e["id"]) for e in tfds.builder_from_directory(folder / "beam").as_dataset("train")]
    assert len(set(ids)) == 27


@support.needs_spacy
def test_the_folder_can_be_on_another_file_system(folder):
    layouts.write_lines(folder / "graphs.jsonl", [graph(n) for n in range(3)])
    (folder / "program.py").write_text(f"""
import runpy, sys
from wsgg.models import experiment
sys.argv[1:] = {[*flags(folder, "graphs.jsonl")[:-1], "--output_dir=ram://bucket/data"]}
try:
    runpy.run_module("wsgg.prepare", run_name="__main__", alter_sys=True)
finally:
    print(experiment.load("ram://bucket/data/pipeline.pbtxt").new_model().feed(1).summary)
""")
    before = support.contents(folder)
    result = forked.run("program.py", [], folder)
    assert result.returncode == 0, result.stderr
    assert "--pipeline_proto=ram://bucket/data/pipeline.pbtxt" in result.stdout
    assert "images and" in result.stdout.splitlines()[-1] and support.contents(folder) == before


def test_from_captions_to_predictions_with_no_file_edited(folder):
    shutil.rmtree(folder / "features")
    for n in range(12):
        layouts.write_features(folder / f"features/photo{n}.npz", n)
    rows = "".join(f"photo{n}.jpg\tA man riding a red horse.\n" for n in range(12))
    (folder / "captions.tsv").write_text(f"file\tcaption\n{rows}")
    (folder / "out").mkdir()
    given = *flags(folder, "captions.tsv")[:-1], "--output_dir=."
    assert "Kept for train: 11 images" in support.run("prepare", *given, cwd=folder / "out")
    (folder / "out").rename(folder / "moved")
    model = f"--model_dir={folder}/model"
    out = support.run("train", f"--pipeline_proto={folder}/moved/pipeline.pbtxt", model)
    assert "step 500: validation R@50 of captions' triples 100.0%" in out
    records = f"--input_pattern={folder}/moved/wsgg-val*"
    support.run("predict", model, records, f"--output={folder}/graphs.jsonl")
    predicted = json.loads((folder / "graphs.jsonl").read_text())
    assert predicted["id"].startswith("photo")
    assert {each["name"] for each in predicted["objects"]} == {"man", "horse"}
    assert {each["predicate"] for each in predicted["relations"]} == {"riding"}
