"""Judging by captions, extending a folder, going on from a model, and learning from boxes."""

import shutil

import numpy as np
import pytest
from PIL import Image

from tests import layouts, support
from tests.models.open_vocabulary import scenes
from wsgg import config
from wsgg.data import features
from wsgg.data.reader import RecordReader
from wsgg.layers.dropout import Dropout
from wsgg.models import experiment
from wsgg.training import transfer

pytestmark = support.needs_spacy
LEFT, MIDDLE, RIGHT = [0.3, 0, 0.9, 0.4], [0.2, 0.4, 0.9, 0.55], [0.3, 0.55, 0.9, 0.95]
STABLE = [("horse", LEFT), ("man", MIDDLE), ("horse", RIGHT)]


def prepare(home, output, lines, *flags):
    for line in lines:
        features.save(home / "features", line["id"], scenes.features(STABLE), "")
    layouts.write_lines(home / "in.jsonl", lines)
    given = "--captions=in.jsonl", "--features=features", f"--output_dir={output}", "--workers=1"
    return support.run("prepare", *given, *flags, cwd=home)


def records(folder, reader):
    options = config.reader(config.load(folder / "pipeline.pbtxt"), reader)
    return {record.id(): record for record in RecordReader(options, reader)}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("keep")
    lines = [{"id": f"{n}.png", "captions": ["A man grooms a horse."]} for n in range(20)]
    prepare(home, "data", lines)
    for line in lines:
        Image.new("RGB", (40, 10), "red").save(home / line["id"])
    more = f'train_config {{ max_steps: 30 }} eval_config {{ photos_dir: "{home}" }}'
    flags = "--pipeline_proto=data/pipeline.pbtxt", "--model_dir=model", f"--override={more}"
    (home / "log").write_text(support.run("train", *flags, cwd=home))
    return home


@pytest.fixture(scope="module")
def extended(home):
    """One old photo is corrected: it is the right horse that is groomed. One is new."""
    shutil.copytree(home / "data", home / "more")
    (home / "more/notes.txt").write_text("mine")
    old = next(iter(records(home / "data", "train_reader")))
    objects = [{"name": "man", "box": MIDDLE}, {"name": "horse", "box": RIGHT}]
    relations = [{"subject": 0, "predicate": "grooming", "object": 1}]
    layouts.write_lines(
        home / "fixed.jsonl", [{"id": old, "objects": objects, "relations": relations}]
    )
    shutil.rmtree(home / "features")
    lines = [{"id": "new.png", "captions": ["A vet washes a pony near a horse."] * 30}]
    prepare(home, "more", lines, "--extend", "--boxed=fixed.jsonl")
    return old, experiment.load(f"{home}/more/pipeline.pbtxt", f"{home}/next")


def test_captions_judge_it_beside_two_baselines_and_it_says_so_in_the_end(home):
    *_, validation, verdict = (home / "log").read_text().splitlines()
    assert "captions' triples 100.0% (starter 0.0%, frequency 100.0%)" in validation
    assert verdict.startswith("The model beats the starter") and (home / "model/best.npz").exists()
    shown = support.summaries(home / "model/eval")
    assert shown["metrics/caption_recall@50"][30] == 1
    (home / "sample.png").write_bytes(shown["samples/0"][30][2])
    assert (np.array(Image.open(home / "sample.png"))[..., :3] == [255, 0, 0]).all(
        axis=2
    ).sum() > 9999


def test_extending_keeps_old_images_their_splits_and_other_files(home, extended):
    for reader, added in ("train_reader", {"new.png"}), ("eval_reader", set()):
        before, after = (records(home / name, reader) for name in ("data", "more"))
        assert after.keys() == before.keys() | added
        for name, record in before.items():
            assert after[name].captions() == record.captions()
            np.testing.assert_array_equal(after[name].all_proposals()[1], record.all_proposals()[1])
    assert (home / "more/notes.txt").read_text() == "mine"

    shutil.copytree(home / "more", home / "again")
    prepare(home, "again", [{"id": "last.png", "captions": ["a man"]}], "--extend")
    first, second = (records(home / n, "train_reader")[extended[0]] for n in ("more", "again"))
    np.testing.assert_array_equal(first.node_boxes(), second.node_boxes())
    assert first.text_graphs() == second.text_graphs() and first.node_boxes().any()


def test_a_given_box_decides_what_a_word_is_matched_to(extended):
    model = extended[1].new_model()
    model.start_training()
    reader = RecordReader(config.reader(model.pipeline, "train_reader"), "", any_order=True)
    found = []
    for (batch,) in model.text_batches(reader, 16, training=True).shuffled(0, range(8), range(1)):
        if (is_boxed := batch.text.node_boxes.numpy().any(axis=1)).any():
            flipped = batch.text.node_boxes.numpy()
            flipped[np.isclose(flipped, RIGHT).all(axis=1)] = LEFT
            for text in batch.text, batch.text._replace(node_boxes=flipped):
                tensors = model(batch._replace(text=text), dropout=Dropout()).tensors
                found.append(tensors["grounding_refined"].numpy()[is_boxed][:2].tolist())
            break
    assert found == [[1, 2], [1, 0]]


def test_a_new_model_keeps_what_the_old_knew_of_their_shared_words(home, extended):
    old = transfer.source(f"{home}/model", extended[1]).trained_model()
    new = extended[1].new_model()
    new.start_training()
    transfer.copy_weights(old, new)
    assert new.vocabularies["names"].id("man") != old.vocabularies["names"].id("man")
    for name, layer, offset in ("man", "names/own", 0), ("grooming", "pairs/last", 1):
        kind, path = "predicates" if offset else "names", f"openvocabulary/{layer}/kernel"
        ours, theirs = (
            m.named_weights()[path].numpy()[:, m.vocabularies[kind].id(name) + offset]
            for m in (new, old)
        )
        assert theirs.any() and (ours == theirs).all()
    assert not new.corrections.own.kernel.numpy()[:, new.vocabularies["names"].id("pony")].any()
