"""Record files, good and bad, and the batches made from them."""

import collections
import contextlib
import gzip

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from wsgg.data import records
from wsgg.data.batches import Capacity
from wsgg.data.lookup import Lookup
from wsgg.data.reader import RecordReader
from wsgg.data.record_files import RecordFiles
from wsgg.data.records import Record
from wsgg.data.scene_graphs import TextGraph
from wsgg.data.text_batches import TextBatches
from wsgg.data.vocabulary import Vocabulary
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.utils import limits
from wsgg.utils.errors import UserError

VOCABULARY = Vocabulary(["", *support.WORDS], np.zeros((9, 1)))
BOX = np.array([[0, 0, 1, 1]])


def text_batches(path, serialized, images, share=None, **options):
    pattern = support.write_records(path, serialized)
    options = CaptionGraphReader(
        **{"feature_dimensions": 1} | options, input_pattern=[pattern], batch_size=images
    )
    reader = RecordReader(options, "train_reader", any_order=True)
    return TextBatches(reader, share or images, VOCABULARY, True, lambda proposals: proposals)


def first_step(text, seed=0, step=0):
    return tf.nest.map_structure(
        np.asarray, next(text.shuffled(seed, range(step, step + 1), range(1)))[0]
    )


def test_plain_and_gzip_shards_are_read_in_order(tmp_path):
    awkward = bytes(0x88B1F)  # Its length begins the file as gzip's header does.
    support.write_records(tmp_path / "x-0", [awkward, b""])
    support.write_records(tmp_path / "x-1", [b"b", b"c"], "GZIP")
    support.write_records(tmp_path / "x-2", [])
    support.write_records(tmp_path / "x-3", [b"d"], "GZIP")
    files = RecordFiles([f"{tmp_path}/x-*", f"{tmp_path}/x-1"])
    assert list(files.in_order().as_numpy_iterator()) == [awkward, b"", b"b", b"c", b"d"]
    assert list(files.at([4, 1, 3, 2]).as_numpy_iterator()) == [b"d", b"", b"c", b"b"]
    assert len(RecordFiles([f"{tmp_path}/x-*"], limit=3)) == 3
    assert files.name(3) == f"{tmp_path}/x-1: record 2"


def test_missing_shards_are_reported(tmp_path, caplog):
    RecordFiles([support.write_records(tmp_path / "coco-00000-of-00020", [b"a"])])
    assert "only 1 of the 20 shards" in caplog.text


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-3], "record 2 is truncated"),
        (lambda data: data[:25], "record 2 is truncated"),
        (lambda data: data.replace(b"second", b"sekond"), "record 2 is damaged"),
        (lambda data: data[:21] + b"\xff" + data[22:], "record 2 is damaged"),
        (lambda data: gzip.compress(data)[:-9], "the gzip file is truncated"),
        (lambda data: b"id,caption\n1,a man on a horse\n", "isn't a TFRecord file"),
        (lambda data: b"", "there are no records"),
    ],
)
def test_bad_files(tmp_path, damage, message):
    path = tmp_path / "records"
    support.write_records(path, [b"first", b"second"])
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=f"{path}: {message}"):
        RecordFiles([str(path)])


def test_a_pattern_that_matches_nothing(tmp_path):
    with pytest.raises(UserError, match=r"nothing-\*: the input pattern matches no file"):
        RecordFiles([support.write_records(tmp_path / "x", [b"a"]), f"{tmp_path}/nothing-*"])


def test_a_record_reads_as_tensorflow_reads_it():
    data = support.random_record(np.random.default_rng(1), 7)
    fields = tf.train.Example.FromString(data).features.feature
    record = Record(data, "")
    boxes, features = record.proposals(support.WIDTH, most=2)
    assert record.id() == 7
    assert boxes[:, 1].tolist() == fields["image/proposal/bbox/xmin"].float_list.value[:2]
    assert features.ravel().tolist() == fields["image/proposal/feature"].float_list.value[:24]
    first, second = record.text_graphs()
    assert fields["caption_graph/senders"].int64_list.value[-1] == len(first.nodes)
    assert second == (first.nodes[:2], first.edges[:1])


@pytest.mark.parametrize(
    ("key", "kind", "values", "message"),
    [
        ("image/proposal/feature", "float", [1] * 10, r"\(5 each\), but feature_dimensions is 3"),
        ("image/proposal/feature", "float", [np.inf] * 6, "feature holds a number that isn't fin"),
        ("image/proposal/feature", "bytes", [b"raw"], "has the type bytes_list"),
        ("image/proposal/bbox/ymin", "float", [0, np.nan], "bbox holds a number that isn't fin"),
        ("image/n_proposal", "int64", [3], "ymin has 2 values, but image/n_proposal calls for 3"),
        ("caption_graph/senders", "int64", [2], "senders holds 2, out of range"),
        ("caption_graph/receivers", "int64", [-1], "receivers holds -1, out of range"),
        ("caption_graph/n_node", "int64", [2, 2], "nodes has 3 values"),
        ("caption_graph/n_edge", "int64", [limits.EDGES + 1, 0], "must be from 0 to 16384"),
        ("caption_graph/edges", "bytes", [b"\xff"], "isn't UTF-8"),
        ("scene_graph/n_relation", "int64", [1], "scene_graph/subject has 0 values"),
    ],
)
def test_bad_records(tmp_path, monkeypatch, key, kind, values, message):
    graphs = [TextGraph(["man", "hat"], [(0, "on", 1)]), TextGraph(["dog"])]
    data = records.serialize(1, BOX.repeat(2, 0), np.ones((2, 3)), graphs)
    example = tf.train.Example.FromString(data)
    example.features.feature[key].CopyFrom(tf.train.Feature(**{f"{kind}_list": {"value": values}}))
    monkeypatch.setattr("wsgg.data.text_batches._SAMPLE_SIZE", 1)  # The pipeline must find it.
    given = [data, *[example.SerializeToString()] * 9]
    text = text_batches(tmp_path / "x", given, 10, feature_dimensions=3)
    with pytest.raises(UserError, match=f"^{tmp_path}/x: record 2: .*{message}"):
        next(text.in_order())
        assert key.startswith("scene_graph/")  # Only recall reads those.
        next(text.reader.at([1])).annotations()


@pytest.mark.parametrize(
    ("found", "is_accepted"),
    [
        ("", True),
        ("a/1", True),
        ("a/1/x/more", True),
        ("a//x", True),
        ("a/2/x", False),
        ("ab", False),
    ],
)
def test_the_pipeline_refuses_another_extractors_features(tmp_path, found, is_accepted):
    path = support.write_records(tmp_path / "x", [records.serialize(1, BOX, BOX, extractor=found)])
    options = CaptionGraphReader(input_pattern=[path], feature_dimensions=4, extractor="a/1/x")
    batches = RecordReader(options, "").decode(lambda proposals: proposals, 1, VOCABULARY)
    with (
        contextlib.nullcontext() if is_accepted else pytest.raises(UserError, match="record 1: has")
    ):
        assert next(batches)[1].counts == 1


def test_the_lookup_finds_a_word_as_python_does():
    words = Vocabulary(["", "café au lait", "straße", "οδός", "a"])
    spaces = [chr(n) for n in range(0x3001) if chr(n).isspace()]
    texts = ["CAFÉ  au Lait ", "Straße", "STRASSE", "ΟΔΌΣ", " ", "a\u200b", "b"]
    texts += [f"{space}café{space}au lait{space}" for space in spaces]
    assert Lookup(words)(texts).numpy().tolist() == list(map(words.id, texts))


def test_a_batch_by_hand():
    graphs = [
        TextGraph(["Man:old,,shiny,OLD", "unicorn"], [(1, "near", 0)]),
        TextGraph(["dog"], [(0, "on", 0)]),  # Its image has no proposal.
        TextGraph(["hat:red", "horse:", "man"], [(0, "on", 2), (2, "by", 1)]),
    ]
    images = [
        (BOX.repeat(n, 0), np.full((n, 1), n), g) for n, g in zip([1, 0, 3], graphs, strict=True)
    ]
    proposals, text = support.batch(images, VOCABULARY, Capacity(4, 2, 3, 6, 4, 5))
    assert proposals.counts.numpy().tolist() == [1, 0, 2, 0]
    assert proposals.features.numpy()[..., 0].tolist() == [[1, 0], [0, 0], [3, 3], [0, 0]]
    assert {
        name: value.numpy().tolist()
        for name, value in text._asdict().items()
        if name != "edge_draws"
    } == {
        "node_words": [1, 0, 3, 2, 1, 0],
        "node_images": [0, 0, 2, 2, 2, 0],
        "node_boxes": [[0, 0, 0, 0]] * 6,
        "node_slots": [0, 1, 0, 1, 2, 0],
        "slot_nodes": [[0, 1, 5], [5, 5, 5], [2, 3, 4], [5, 5, 5]],
        "edge_words": [6, 5, 0, 0],
        "edge_subjects": [1, 2, 4, 5],
        "edge_objects": [0, 4, 3, 5],
        "attribute_words": [8, 0, 8, 7, 0],
        "attribute_nodes": [0, 0, 0, 2, 5],
        "attribute_targets": [1, 0, 0, 1, 0],
    }


def test_each_epoch_has_every_image_once_with_a_caption_drawn_anew(tmp_path):
    graphs = [TextGraph([word, "red"], [(0, word, 1)]) for word in support.ENTITIES]
    data = [records.serialize(n, BOX, np.array([n]), graphs) for n in range(10)]
    text = text_batches(tmp_path / "x", data, 400)
    proposals, graphs = first_step(text)
    epochs = proposals.features[:, 0, 0].reshape(40, 10)
    assert (np.sort(epochs) == np.arange(10)).all() and len(np.unique(epochs, axis=0)) == 40
    counts = collections.Counter(graphs.node_words[:800:2].tolist())
    assert counts.keys() == {1, 2, 3, 4} and min(counts.values()) > 70
    assert (graphs.edge_words[:400] == graphs.node_words[graphs.edge_subjects[:400]]).all()
    assert np.histogram(graphs.edge_draws[:400], 4, (0, 1))[0] == pytest.approx([200] * 4, 0.2)
    assert (first_step(text, seed=1).proposals.features != proposals.features).any()

    later = first_step(text_batches(tmp_path / "x", data, 7), step=56)  # from place 392
    assert (later.proposals.features == proposals.features[392:399]).all()
    assert (later.text.node_words[:14] == graphs.node_words[784:798]).all()
    assert (later.text.edge_draws[:7] == graphs.edge_draws[392:399]).all()


def test_no_python_runs_for_a_batch(tmp_path):
    text = text_batches(
        tmp_path / "x",
        [support.random_record(np.random.default_rng(0), 0)],
        2,
        feature_dimensions=support.WIDTH,
    )
    definition = text.shuffled_dataset(0, range(9), range(1))._as_serialized_graph().numpy()
    assert b"ParseExampleV2" in definition and b"PyFunc" not in definition


def test_no_graph_is_cut_and_shapes_are_few(tmp_path, monkeypatch):
    monkeypatch.setattr("wsgg.data.text_batches._SAMPLE_SIZE", 2)
    sizes = [1, *range(2, 300, 7), 1]
    graphs = [TextGraph(["Man:red,OLD"] * n, [(0, "on", n - 1)] * n) for n in sizes]
    data = [
        records.serialize(0, BOX.repeat(len(g.nodes), 0), np.ones(len(g.nodes)), [g])
        for g in graphs
    ]
    text = text_batches(tmp_path / "x", data, 1, max_n_proposal=40)
    shapes = set()
    for size, (proposals, graph) in zip(sizes, text.in_order(), strict=True):
        assert proposals.counts[0] == min(size, 40)
        assert np.count_nonzero(graph.node_words) == np.count_nonzero(graph.edge_words) == size
        assert np.sum(graph.attribute_targets) == 2 * size
        shapes.add((*proposals.boxes.shape, *graph.node_words.shape, *graph.edge_words.shape))
    assert len(shapes) <= 12


def test_absent_keys_are_empty_in_every_record():
    data = records.serialize(None, np.zeros((1, 4)), np.zeros((1, 2)))
    for _ in range(2):
        record = records.Record(data, "")
        assert not (record.annotations().words or record.text_graphs() or record.id())
