"""The original's record schema: one tf.train.Example per image."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError

from wsgg.data.scene_graphs import BoxedObjects, BoxedTriples, TextGraph
from wsgg.utils import limits
from wsgg.utils.boxes import SIDES
from wsgg.utils.errors import UserError

ID = "id"
NAME = "image/name"
FILE = "image/filename"
EXTRACTOR = "image/extractor"
N_PROPOSAL = "image/n_proposal"
PROPOSAL = "image/proposal"
FEATURE = "image/proposal/feature"
LABEL = "image/proposal/label"
SCORE = "image/proposal/score"
CAPTION = "caption_graph/caption"
N_NODE = "caption_graph/n_node"
N_EDGE = "caption_graph/n_edge"
NODES = "caption_graph/nodes"
EDGES = "caption_graph/edges"
SENDERS = "caption_graph/senders"
RECEIVERS = "caption_graph/receivers"
NODE_BOXES = "caption_graph/node_boxes"
N_RELATION = "scene_graph/n_relation"
SUBJECT = "scene_graph/subject"
PREDICATE = "scene_graph/predicate"
OBJECT = "scene_graph/object"
ENTITY = "scene_graph/entity"


def box_keys(prefix: str) -> list[str]:
    """The keys of the four sides of a list of boxes."""
    return [f"{prefix}/bbox/{side}" for side in SIDES]


SCALARS = (ID, N_PROPOSAL, N_RELATION)
TYPES = {
    **dict.fromkeys([*SCALARS, N_NODE, N_EDGE, SENDERS, RECEIVERS], np.int64),
    **dict.fromkeys(
        [NAME, FILE, EXTRACTOR, LABEL, CAPTION, NODES, EDGES, SUBJECT, PREDICATE, OBJECT, ENTITY],
        np.str_,
    ),
    **dict.fromkeys([FEATURE, SCORE, NODE_BOXES], np.float32),
    **{
        key: np.float32
        for prefix in (PROPOSAL, SUBJECT, OBJECT, ENTITY)
        for key in box_keys(prefix)
    },
}


class Record:
    """One image. Each part is checked when it is asked for, so prediction needs no text."""

    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        try:
            self._features = tf.train.Example.FromString(data).features.feature
        except DecodeError:
            self.refuse("isn't a tf.train.Example")

    def refuse(self, problem: str) -> NoReturn:
        """Raises the error that names this record."""
        raise UserError(f"{self.name}: {problem}")

    def id(self) -> int | str | None:
        """The image's id, if it has one."""
        return next(iter(self._texts(NAME) or self._list(ID, "int64_list")), None)

    def text(self, key: str) -> str:
        """The string under a key that holds one, such as FILE; "" if it is absent."""
        return "".join(self._texts(key))

    def captions(self) -> list[str]:
        """The captions that its text graphs were parsed from, if they were."""
        return list(filter(None, self._texts(CAPTION)))

    def proposals(self, width: int, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The boxes [n, 4] and features [n, width] of the first `most` proposals."""
        boxes = self._boxes(PROPOSAL, self._count(N_PROPOSAL), N_PROPOSAL)
        features = self._floats(FEATURE)
        if not len(boxes) and N_PROPOSAL not in self._features:
            self.refuse(f"{N_PROPOSAL} is missing")
        if len(features) != len(boxes) * width:
            self.refuse(
                f"{FEATURE} has {len(features)} numbers for {len(boxes)} proposals "
                f"({len(features) / max(len(boxes), 1):g} each), but feature_dimensions is {width}"
            )
        return boxes[:most], features.reshape(-1, width)[:most]

    def all_proposals(self) -> tuple[np.ndarray, np.ndarray]:
        """The same, however many and however wide."""
        count = self._count(N_PROPOSAL)
        return self.proposals(len(self._floats(FEATURE)) // count if count else 1, count)

    def detections(self) -> tuple[list[str], np.ndarray] | None:
        """The detector's labels and scores, if it has both for every proposal."""
        labels, scores = self._texts(LABEL), self._floats(SCORE)
        return (labels, scores) if len(labels) == len(scores) == self._count(N_PROPOSAL) else None

    def text_graphs(self) -> list[TextGraph]:
        """Its supervision: a graph for each caption."""
        n_node, n_edge = self._list(N_NODE, "int64_list"), self._list(N_EDGE, "int64_list")
        self._expect(N_EDGE, n_edge, len(n_node), N_NODE)
        for key, counts, limit in (N_NODE, n_node, limits.NODES), (N_EDGE, n_edge, limits.EDGES):
            if bad := [count for count in counts if not 0 <= count <= limit]:
                self.refuse(f"{key} is {bad[0]}; it must be from 0 to {limit}")
        nodes, predicates = self._texts(NODES), self._texts(EDGES)
        senders, receivers = self._list(SENDERS, "int64_list"), self._list(RECEIVERS, "int64_list")
        self._expect(NODES, nodes, sum(n_node), N_NODE)
        for key, values in (EDGES, predicates), (SENDERS, senders), (RECEIVERS, receivers):
            self._expect(key, values, sum(n_edge), N_EDGE)

        graphs: list[TextGraph] = []
        node = edge = 0
        for node_count, edge_count in zip(n_node, n_edge, strict=True):
            span = slice(edge, edge + edge_count)
            for key, ends in (SENDERS, senders[span]), (RECEIVERS, receivers[span]):
                if bad := [end for end in ends if not node <= end < node + node_count]:
                    self.refuse(
                        f"{key} holds {bad[0]}, out of range: text graph {len(graphs) + 1} has "
                        f"{node_count} nodes, from position {node}"
                    )
            edges = zip(senders[span], predicates[span], receivers[span], strict=True)
            own = [(s - node, predicate, o - node) for s, predicate, o in edges]
            graphs.append(TextGraph(nodes[node : node + node_count], own))
            node, edge = node + node_count, edge + edge_count
        return graphs

    def node_boxes(self) -> np.ndarray | None:
        """[nodes, 4]: the boxes to learn from, for all its graphs in a row, if it has any."""
        if not len(values := self._floats(NODE_BOXES)):
            return None
        self._expect(NODE_BOXES, values, 4 * len(self._texts(NODES)), NODES)
        return values.reshape(-1, 4)

    def annotations(self) -> BoxedTriples:
        """Its annotated triples with their boxes, which recall is measured on."""
        count = self._count(N_RELATION)
        words = {key: self._texts(key) for key in (SUBJECT, PREDICATE, OBJECT)}
        for key, values in words.items():
            self._expect(key, values, count, N_RELATION)
        return BoxedTriples(
            list(zip(*words.values(), strict=True)),
            self._boxes(SUBJECT, count, N_RELATION),
            self._boxes(OBJECT, count, N_RELATION),
        )

    def objects(self) -> BoxedObjects | None:
        """All annotated objects, if it lists them."""
        names = self._texts(ENTITY)
        return BoxedObjects(names, self._boxes(ENTITY, len(names), ENTITY)) if names else None

    def _expect(self, key: str, values: Any, count: int, counted_by: str) -> None:
        if len(values) != count:
            self.refuse(f"{key} has {len(values)} values, but {counted_by} calls for {count}")

    def _values(self, key: str, kind: str) -> Any:
        feature = self._features[key] if key in self._features else tf.train.Feature()
        if feature.WhichOneof("kind") not in (kind, None):
            self.refuse(f"{key} has the type {feature.WhichOneof('kind')}, not {kind}")
        return getattr(feature, kind)

    def _list(self, key: str, kind: str) -> list:
        return self._values(key, kind).value[:]

    def _count(self, key: str) -> int:
        return next(iter(self._list(key, "int64_list")), 0)

    def _texts(self, key: str) -> list[str]:
        try:
            return [text.decode(errors="surrogatepass") for text in self._list(key, "bytes_list")]
        except UnicodeDecodeError:
            self.refuse(f"{key} isn't UTF-8 text")

    def _packed(self, key: str) -> memoryview:
        # A FloatList serializes to its floats, after a tag and a length. Going through Python
        # floats would take longer than the training step.
        values = self._values(key, "float_list")
        values.DiscardUnknownFields()
        data = memoryview(values.SerializeToString())
        return data[len(data) - 4 * len(values.value) :]

    def _finite(self, key: str, data: memoryview | bytes) -> np.ndarray:
        values = np.frombuffer(data, "<f4")
        if not np.isfinite(values).all():
            self.refuse(f"{key} holds a number that isn't finite (NaN or infinity)")
        return values

    def _floats(self, key: str) -> np.ndarray:
        return self._finite(key, self._packed(key))

    def _boxes(self, prefix: str, count: int, counted_by: str) -> np.ndarray:
        sides = {key: self._packed(key) for key in box_keys(prefix)}
        for key, side in sides.items():
            self._expect(key, side.cast("f"), count, counted_by)
        return self._finite(f"{prefix}/bbox", b"".join(sides.values())).reshape(4, -1).T


def serialize(
    image_id: int | None,
    boxes: np.ndarray,
    features: np.ndarray,
    text_graphs: Sequence[TextGraph] = (),
    annotations: BoxedTriples | None = None,
    *,
    objects: BoxedObjects | None = None,
    captions: Sequence[str] = (),
    labels: Sequence[str] = (),
    scores: Sequence[float] = (),
    name: str = "",
    file: str = "",
    extractor: str = "",
    node_boxes: np.ndarray | None = None,
) -> bytes:
    """One image's record, from its proposals' `boxes` [N, 4] and `features` [N, D].

    `name` is an id that isn't an integer. `labels` and `scores`, N each, are the detector's.
    `node_boxes` has a row for each node of all the graphs: its box to learn from, or zeros.
    """
    example = tf.train.Example()
    fields = example.features.feature

    def add_ints(key: str, values: Sequence[int]) -> None:
        fields[key].int64_list.value.extend(values)

    def add_texts(key: str, values: Sequence[str]) -> None:
        errors = "surrogatepass" if key in (NAME, FILE) else "replace"  # Files' names stay apart.
        fields[key].bytes_list.value.extend(text.encode(errors=errors) for text in values)

    def add_floats(key: str, values: Any) -> None:
        # Packed floats are framed as a string is, which spares making a Python float of each.
        packed = tf.train.BytesList(value=[np.asarray(values, "<f4").tobytes()])
        fields[key].float_list.MergeFromString(packed.SerializeToString())

    def add_boxes(prefix: str, rows: np.ndarray) -> None:
        for key, side in zip(box_keys(prefix), np.reshape(rows, (-1, 4)).T, strict=True):
            add_floats(key, side)

    add_ints(ID, [] if image_id is None else [image_id])
    add_ints(N_PROPOSAL, [len(boxes)])
    add_boxes(PROPOSAL, boxes)
    add_floats(FEATURE, features)
    for key, texts in (NAME, [name]), (FILE, [file]), (EXTRACTOR, [extractor]):
        if any(texts):
            add_texts(key, texts)
    if len(labels):
        add_texts(LABEL, labels)
    if len(scores):
        add_floats(SCORE, scores)
    add_texts(CAPTION, captions or [""] * len(text_graphs))
    first = 0
    for nodes, edges in text_graphs:
        add_ints(N_NODE, [len(nodes)])
        add_ints(N_EDGE, [len(edges)])
        add_texts(NODES, nodes)
        add_ints(SENDERS, [first + edge[0] for edge in edges])
        add_texts(EDGES, [edge[1] for edge in edges])
        add_ints(RECEIVERS, [first + edge[2] for edge in edges])
        first += len(nodes)
    if node_boxes is not None:
        add_floats(NODE_BOXES, node_boxes)
    if annotations is not None:
        add_ints(N_RELATION, [len(annotations.words)])
        for column, key in enumerate((SUBJECT, PREDICATE, OBJECT)):
            add_texts(key, [words[column] for words in annotations.words])
        add_boxes(SUBJECT, annotations.subject_boxes)
        add_boxes(OBJECT, annotations.object_boxes)
    if objects:
        add_texts(ENTITY, objects.names)
        add_boxes(ENTITY, objects.boxes)
    return example.SerializeToString(deterministic=True)
