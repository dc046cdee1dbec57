"""Record files, good and bad, and the batches made from them."""

import collections
import gzip

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from wsgg.data import records
from wsgg.data.reader import Reader, TextBatches
from wsgg.data.records import Record
from wsgg.data.scene_graphs import TextGraph
from wsgg.data.tfrecord import RecordFiles
from wsgg.data.vocabulary import Vocabulary
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.utils import limits
from wsgg.utils.errors import UserError

VOCABULARY = Vocabulary(["", *support.WORDS], np.zeros((9, 1)))
BOX = np.array([[0, 0, 1, 1]])


def text_batches(path, serialized, images, seed=0, **options):
    options = CaptionGraphReader(
        input_pattern=[support.write_records(path, serialized)], feature_dimensions=1, **options
    )
    return TextBatches(Reader(options, "train_reader"), VOCABULARY, True, images, seed)


def test_plain_and_gzip_shards_are_read_in_order(tmp_path):
    awkward = bytes(0x8B1F)  # Its length begins the file with gzip's two bytes.
    support.write_records(tmp_path / "x-0", [awkward, b""])
    support.write_records(tmp_path / "x-1", [b"b", b"c"], "GZIP")
    support.write_records(tmp_path / "x-2", [])
    support.write_records(tmp_path / "x-3", [b"d"], "GZIP")
    files = RecordFiles([f"{tmp_path}/x-*", f"{tmp_path}/x-1"])
    assert [files.read(index)[0] for index in range(len(files))] == [awkward, b"", b"b", b"c", b"d"]
    assert files.read(3)[1] == f"{tmp_path}/x-1: record 2"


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
        RecordFiles([str(path)]).read(1)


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
def test_bad_records(key, kind, values, message):
    graphs = [TextGraph(["man", "hat"], [(0, "on", 1)]), TextGraph(["dog"])]
    data = records.serialize(1, BOX.repeat(2, 0), np.ones((2, 3)), graphs)
    example = tf.train.Example.FromString(data)
    example.features.feature[key].CopyFrom(tf.train.Feature(**{f"{kind}_list": {"value": values}}))
    record = Record(example.SerializeToString(), "file: record 4")
    with pytest.raises(UserError, match=f"^file: record 4: .*{message}"):
        record.proposals(3, 10), record.text_graphs(), record.annotations()


def test_each_epoch_has_every_image_once_with_a_caption_drawn_anew(tmp_path):
    graphs = [TextGraph([word]) for word in support.ENTITIES]
    data = [records.serialize(n, BOX, np.array([n]), graphs) for n in range(10)]
    text, same, other = (text_batches(tmp_path / "x", data, 400, seed) for seed in (0, 0, 1))
    proposals, graphs = text.shuffled(range(400))
    epochs = proposals.features[:, 0, 0].reshape(40, 10)
    assert (np.sort(epochs) == np.arange(10)).all() and len(np.unique(epochs, axis=0)) == 40
    counts = collections.Counter(graphs.node_words[:400].tolist())
    assert counts.keys() == {1, 2, 3, 4} and min(counts.values()) > 70

    later = same.shuffled(range(395, 400))
    assert (later.proposals.features[:5] == proposals.features[395:]).all()
    assert (later.text.node_words[:5] == graphs.node_words[395:400]).all()
    assert (other.shuffled(range(400)).proposals.features != proposals.features).any()


def test_no_graph_is_cut_and_shapes_are_few(tmp_path, monkeypatch):
    monkeypatch.setattr("wsgg.data.reader._SAMPLE_SIZE", 2)
    sizes = [1, *range(2, 300, 7), 1]
    graphs = [TextGraph(["Man:red,OLD"] * n, [(0, "on", n - 1)] * n) for n in sizes]
    data = [
        records.serialize(0, BOX.repeat(len(g.nodes), 0), np.ones(len(g.nodes)), [g])
        for g in graphs
    ]
    text = text_batches(tmp_path / "x", data, 1, max_n_proposal=40)
    shapes = set()
    for index, size in enumerate(sizes):
        proposals, graph = text.unshuffled([index])
        assert proposals.counts[0] == min(size, 40)
        assert np.count_nonzero(graph.node_words) == np.count_nonzero(graph.edge_words) == size
        assert graph.attribute_targets.sum() == 2 * size
        shapes.add((proposals.boxes.shape, graph.node_words.shape, graph.edge_words.shape))
    assert len(shapes) <= 12


def test_absent_keys_are_empty_in_every_record():
    data = records.serialize(None, np.zeros((1, 4)), np.zeros((1, 2)))
    for _ in range(2):
        record = records.Record(data, "")
        assert not (record.annotations().words or record.text_graphs() or record.id())
