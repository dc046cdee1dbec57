"""From serialized records to a padded batch, as TensorFlow operations.

These only tell that some record is bad, by raising InvalidArgumentError. `Record` can say why.
"""

import functools
import re
from collections.abc import Callable, Sequence

import tensorflow as tf

from wsgg.data import batches, records
from wsgg.data.batches import Batch, Capacity, Proposals, TextGraphs
from wsgg.data.lookup import Lookup
from wsgg.data.vocabulary import Vocabulary
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.utils import limits

Fields = dict[str, tf.RaggedTensor]  # by key, a row for each record
_SIDES = records.box_keys(records.PROPOSAL)
_TEXT_KEYS = (
    *(records.N_NODE, records.N_EDGE, records.NODES),
    *(records.EDGES, records.SENDERS, records.RECEIVERS),
)


def parse_proposals(
    serialized: tf.Tensor, options: CaptionGraphReader, images: tf.Tensor | int
) -> Proposals:
    """The proposals of some records, padded to B = `images`."""
    return _proposals(_parse(serialized, _proposal_keys(options)), options, images, least=0)


class BatchParser:
    """Makes batches to learn from, with one of each image's text graphs, drawn at random."""

    def __init__(
        self,
        options: CaptionGraphReader,
        capacity: Capacity,
        vocabulary: Vocabulary,
        parse_attributes: bool,
        with_label_ids: Callable[[Proposals], Proposals],
        node_boxes: bool = False,
    ) -> None:
        self._options, self._capacity = options, capacity
        self._keys = [*_proposal_keys(options), *_TEXT_KEYS, *[records.NODE_BOXES] * node_boxes]
        self._words, self._parse_attributes = Lookup(vocabulary), parse_attributes
        self._with_label_ids = with_label_ids

    def __call__(self, serialized: tf.Tensor, seeds: tf.Tensor) -> Batch:
        """Records [R], and an int64 for each that decides all its draws. R is at most B."""
        options, capacity = self._options, self._capacity
        fields = _parse(serialized, self._keys)
        proposals = _proposals(fields, options, capacity.images, capacity.proposals)
        text = self._text(fields, seeds, proposals.counts[: tf.size(seeds)] > 0)
        return Batch(self._with_label_ids(proposals), text)

    def _text(self, fields: Fields, seeds: tf.Tensor, has_proposals: tf.Tensor) -> TextGraphs:
        # An image with no graph, or nothing to ground one on, gets -1.
        graphs = fields[records.N_NODE].row_lengths()
        draws = _uniform(seeds, tf.fill(tf.shape(seeds), -1))[:, 0]
        drawn = tf.minimum(tf.cast(draws * tf.cast(graphs, tf.float32), tf.int32), graphs - 1)
        chosen = tf.where(has_proposals, drawn, -1)
        nodes = _Parts(fields, records.N_NODE, records.NODES, chosen, limits.NODES)
        edges = _Parts(fields, records.N_EDGE, records.EDGES, chosen, limits.EDGES)

        # A record counts the ends of its edges through all of its graphs.
        ends = tf.stack([edges.of(records.SENDERS), edges.of(records.RECEIVERS)])
        ends = tf.cast(ends, tf.int32) - tf.gather(nodes.start_in_record, edges.images)
        node_names, predicates = nodes.of(records.NODES), edges.of(records.EDGES)
        joined = tf.strings.reduce_join(tf.concat([node_names, predicates], 0), separator=" ")
        _check(
            tf.equal(graphs, fields[records.N_EDGE].row_lengths()),
            (ends >= 0) & (ends < tf.gather(nodes.counts, edges.images)),
            tf.strings.regex_full_match(joined, "(?s).*"),  # that it is UTF-8
        )
        ends += tf.gather(nodes.first, edges.images)

        node_words, attribute_words, owners, targets = self._words_of(node_names)
        needed = [tf.reduce_max(nodes.counts), tf.size(node_words) + 1, tf.size(predicates)]
        sizes = self._capacity.text_sizes(tf.stack([*needed, tf.size(owners)]))
        slots, node_size, edge_size, attribute_size = tf.unstack(sizes, 4)
        spare, images, slot = node_size - 1, self._capacity.images, tf.range(slots)
        is_used = slot < _pad(nodes.counts, images)[:, None]
        return TextGraphs(
            node_words=_pad(node_words, node_size),
            node_images=_pad(nodes.images, node_size),
            node_slots=_pad(nodes.places, node_size),
            slot_nodes=tf.where(is_used, _pad(nodes.first, images)[:, None] + slot, spare),
            edge_words=_pad(self._words(predicates), edge_size),
            edge_subjects=_pad(ends[0], edge_size, spare),
            edge_objects=_pad(ends[1], edge_size, spare),
            attribute_words=_pad(attribute_words, attribute_size),
            attribute_nodes=_pad(owners, attribute_size, spare),
            attribute_targets=_pad(targets, attribute_size),
            edge_draws=_pad(_uniform(tf.gather(seeds, edges.images), edges.places), edge_size),
            node_boxes=_pad(nodes.boxes(), node_size),
        )

    def _words_of(self, nodes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]:
        """Each node's word; and each attribute's word, its node, and whether it is a target."""
        if not self._parse_attributes:
            none = tf.zeros([0], tf.int32)
            return self._words(nodes), none, none, tf.zeros([0])
        names = tf.strings.regex_replace(nodes, "(?s):.*", "")
        lists = tf.strings.regex_replace(nodes, "^[^:]*:?", "", replace_global=False)
        places, attributes, _ = tf.raw_ops.StringSplit(input=lists, delimiter=",")
        words, owners = self._words(attributes), places[:, 0]
        mentions = tf.range(tf.size(words))
        _, kinds = tf.unique(owners * (limits.WORDS + 1) + tf.cast(words, tf.int64))
        firsts = tf.math.unsorted_segment_min(mentions, kinds, tf.size(words))
        targets = (tf.gather(firsts, kinds) == mentions) & (words > 0)
        return self._words(names), words, tf.cast(owners, tf.int32), tf.cast(targets, tf.float32)


class _Parts:
    """The nodes, or the edges, of one `chosen` graph of each record, laid end to end."""

    def __init__(
        self, fields: Fields, sizes_key: str, key: str, chosen: tf.Tensor, limit: int
    ) -> None:
        self._fields, self._key = fields, key
        sizes, graph_splits = fields[sizes_key].values, fields[sizes_key].row_splits
        bounds = tf.concat([[0], tf.cumsum(tf.cast(sizes, tf.int32))], 0)
        splits = fields[key].row_splits
        _check((sizes >= 0) & (sizes <= limit), tf.equal(tf.gather(bounds, graph_splits), splits))

        graph = graph_splits[:-1] + chosen
        start = tf.gather(bounds, tf.maximum(graph, graph_splits[:-1]))
        self.start_in_record = start - splits[:-1]  # [R]
        self.counts = tf.gather(bounds, graph + 1) - start  # [R]
        self.first = tf.cumsum(self.counts, exclusive=True)  # [R]: where they begin in the batch
        parts = tf.range(tf.reduce_sum(self.counts))
        self.images = tf.searchsorted(self.first + self.counts, parts, "right")  # each part's
        self.places = parts - tf.gather(self.first, self.images)  # each part's, in its graph
        self._rows = tf.gather(start, self.images) + self.places

    def of(self, key: str) -> tf.Tensor:
        """Their values under a key."""
        _check(tf.equal(self._fields[key].row_splits, self._fields[self._key].row_splits))
        return tf.gather(self._fields[key].values, self._rows)

    def boxes(self) -> tf.Tensor:
        """[nodes, 4], with zeros for a record that has none, or if they aren't read."""
        if (given := self._fields.get(records.NODE_BOXES)) is None:
            return tf.zeros([tf.size(self._rows), 4])
        lengths = given.row_lengths()
        _check((lengths == 0) | (lengths == 4 * self._fields[self._key].row_lengths()))
        rows = tf.gather(given.row_splits[:-1] // 4 + self.start_in_record, self.images)
        rows = tf.where(tf.gather(lengths, self.images) > 0, rows + self.places + 1, 0)
        return tf.gather(tf.pad(tf.reshape(given.values, [-1, 4]), [[1, 0], [0, 0]]), rows)


def _proposal_keys(options: CaptionGraphReader) -> list[str]:
    keys = [records.FEATURE, *_SIDES, records.EXTRACTOR]
    return [*keys, records.LABEL, records.SCORE] if options.detections else keys


def _parse(serialized: tf.Tensor, keys: Sequence[str]) -> Fields:
    kinds = {key: tf.io.RaggedFeature(tf.as_dtype(records.TYPES[key])) for key in keys}
    kinds[records.N_PROPOSAL] = tf.io.FixedLenFeature([], tf.int64, default_value=-1)
    return tf.io.parse_example(serialized, kinds)


def _proposals(
    fields: Fields, options: CaptionGraphReader, images: tf.Tensor | int, least: int
) -> Proposals:
    """Padded to B = `images`, and to an N of at `least` so many."""
    stated = tf.cast(fields[records.N_PROPOSAL], tf.int32)
    splits = tf.concat([[0], tf.cumsum(stated)], 0)
    counts = _pad(tf.minimum(stated, options.max_n_proposal), images)
    sizes = batches.proposal_sizes(options.max_n_proposal)
    largest = tf.reduce_max(tf.concat([counts, [least]], 0), keepdims=True)
    size = tf.gather(sizes, tf.searchsorted(sizes, largest)[0])

    def padded(keys: Sequence[str], width: int = 1) -> tf.Tensor:
        """[B, N, width], from one key of that width or from several of width 1."""
        _check(*(tf.equal(fields[key].row_splits, splits * width) for key in keys))
        parts = [fields[key].values for key in keys]
        width *= len(keys)
        rows = tf.reshape(tf.stack(parts, 1) if len(parts) > 1 else parts[0], [-1, width])
        if rows.dtype == tf.float32:
            _check(tf.math.is_finite(tf.reduce_sum(rows)))
        shape = tf.stack([images, size, width])
        result = tf.cond(
            tf.reduce_all(_pad(stated, images) == size),
            lambda: tf.reshape(rows, shape),  # The usual case needs no copy.
            lambda: tf.RaggedTensor.from_row_splits(rows, splits, validate=False).to_tensor(
                shape=shape
            ),
        )
        return tf.ensure_shape(result, [None, None, width])

    if options.extractor:
        found = fields[records.EXTRACTOR].values
        _check(tf.strings.regex_full_match(found, _compatible(options.extractor)))
    if options.detections:
        labels, scores = padded([records.LABEL])[..., 0], padded([records.SCORE])[..., 0]
    else:
        labels, scores = tf.fill([images, size], ""), tf.fill([images, size], batches.UNKNOWN_SCORE)
    features = padded([records.FEATURE], options.feature_dimensions)
    return Proposals(padded(_SIDES), features, counts, labels, scores)


def _compatible(extractor: str) -> str:
    """A regular expression for what `extractors.check` accepts beside this extractor."""
    parts = [f"({re.escape(part)})?" if part else "[^/]*" for part in extractor.split("/")]
    return functools.reduce(lambda rest, part: f"{part}(/{rest})?", reversed(parts), ".*")


def _uniform(seeds: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """[L, 2] in [0, 1). A row depends on its own seed and place alone, not on its batch."""
    digests = tf.fingerprint(tf.stack([seeds, tf.cast(places, tf.int64)], 1))
    return (
        tf.cast(tf.bitcast(tf.reshape(digests, [-1, 2, 4]), tf.int32) % 2**24, tf.float32) / 2**24
    )


def _pad(rows: tf.Tensor, size: tf.Tensor | int, value: tf.Tensor | int = 0) -> tf.Tensor:
    padding = [[0, size - tf.shape(rows)[0]], [0, 0]][: len(rows.shape)]
    return tf.pad(rows, padding, constant_values=tf.cast(value, rows.dtype))


def _check(*conditions: tf.Tensor) -> None:
    holds = tf.reduce_all([tf.reduce_all(each) for each in conditions])
    problem = "a record's keys don't fit each other or the model, or a number isn't finite"
    tf.raw_ops.Assert(condition=holds, data=[problem])
