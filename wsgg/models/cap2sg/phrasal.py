"""Section 3.1, phrasal context: entity vectors take in their text graph.

A batch is one GraphsTuple. Padding edges join the padding node to itself, so they need no mask.
"""

import math

import keras
import sonnet as snt
import tensorflow as tf
from graph_nets import blocks, graphs, modules

from wsgg.layers.dropout import Dropout
from wsgg.layers.linear import dense


def _graph(
    nodes: tf.Tensor,
    edges: tf.Tensor,
    senders: tf.Tensor,
    receivers: tf.Tensor,
    bidirectional: bool,
    self_loops: bool,
) -> graphs.GraphsTuple:
    parts = [(edges, senders, receivers)]
    if bidirectional:
        parts.append((edges, receivers, senders))
    if self_loops:
        own = tf.range(tf.shape(nodes)[0])
        parts.append((tf.zeros([tf.size(own), edges.shape[1]]), own, own))
    edges, senders, receivers = (tf.concat(column, 0) for column in zip(*parts, strict=True))
    return graphs.GraphsTuple(
        nodes=nodes,
        edges=edges,
        senders=senders,
        receivers=receivers,
        globals=None,
        n_node=tf.shape(nodes)[:1],
        n_edge=tf.shape(edges)[:1],
    )


def _adopt(layer: keras.layers.Layer, name: str, **variables: tf.Variable) -> None:
    """Makes a Sonnet module's variables the layer's weights too. Keras doesn't see them itself."""
    with keras.name_scope(name):
        weights = [keras.Variable(value, name=key) for key, value in variables.items()]
    setattr(layer, f"{name}_weights", weights)


class EdgeUpdate(snt.Module):
    """With z = [edge, receiver, sender] for each edge: edge = linear(z), score = linear(z).

    It is an EdgeBlock with a linear model, in a third of the arithmetic: a linear layer on z is a
    sum of three, so each is applied before its input is copied to the edges.
    """

    def __init__(self, width: int) -> None:
        super().__init__(name="edge_update")
        start = keras.initializers.TruncatedNormal
        self.kernels = [
            tf.Variable(start(stddev=1 / math.sqrt(3 * width))([3 * width, units]))
            for units in (width, 1)
        ]
        self.biases = [tf.Variable(tf.zeros(units)) for units in (width, 1)]

    def own_part(self, edges: tf.Tensor) -> tf.Tensor:
        """What edges [E, W] add to their own update: [E, W + 1]. Both directions share it."""
        return edges @ self._parts()[0]

    def __call__(self, graph: graphs.GraphsTuple) -> graphs.GraphsTuple:
        """From edges that are `own_part`s to the new edges, with their scores as a last column."""
        _, of_receiver, of_sender = self._parts()
        receivers = graph.replace(nodes=graph.nodes @ of_receiver + tf.concat(self.biases, 0))
        senders = graph.replace(nodes=graph.nodes @ of_sender)
        edges = graph.edges + blocks.broadcast_receiver_nodes_to_edges(receivers)
        return graph.replace(edges=edges + blocks.broadcast_sender_nodes_to_edges(senders))

    def _parts(self) -> list[tf.Tensor]:
        return tf.split(tf.concat(list(self.kernels), 1), 3)


class NodeUpdate(snt.Module):
    """node = the sum over its arriving edges of softmax(scale x score) x edge."""

    def __init__(self, scale: float, keep_prob: float) -> None:
        super().__init__(name="node_update")
        self._scale, self._keep_prob = scale, keep_prob
        self._sum = blocks.ReceivedEdgesToNodesAggregator(tf.math.unsorted_segment_sum)
        self._max = blocks.ReceivedEdgesToNodesAggregator(tf.math.unsorted_segment_max)

    def __call__(self, graph: graphs.GraphsTuple, dropout: Dropout) -> graphs.GraphsTuple:
        """From `EdgeUpdate`'s result to the new nodes, and the edges without their scores."""

        def at_receiver(aggregate: snt.Module, values: tf.Tensor) -> tf.Tensor:
            nodes = aggregate(graph.replace(edges=values))
            return blocks.broadcast_receiver_nodes_to_edges(graph.replace(nodes=nodes))

        edges, scores = tf.split(graph.edges, [graph.nodes.shape[1], 1], 1)
        scores *= self._scale
        weights = tf.exp(scores - tf.stop_gradient(at_receiver(self._max, scores)))
        weights = dropout(weights / at_receiver(self._sum, weights), self._keep_prob)
        return graph.replace(nodes=self._sum(graph.replace(edges=weights * edges)), edges=edges)


class MessagePassing(keras.layers.Layer):
    """The paper's network: rounds of `EdgeUpdate` and `NodeUpdate`, which share their weights."""

    def __init__(
        self,
        width: int,
        rounds: int,
        bidirectional: bool,
        reverse: bool,
        scale: float,
        keep_prob: float,
    ) -> None:
        super().__init__(name="message_passing")
        self.rounds, self.bidirectional, self.reverse = rounds, bidirectional, reverse
        self.edge_update, self.node_update = EdgeUpdate(width), NodeUpdate(scale, keep_prob)
        parts = zip(self.edge_update.kernels, self.edge_update.biases, strict=True)
        with keras.name_scope(self.name):
            for name, (kernel, bias) in zip(("edge_values", "edge_scores"), parts, strict=True):
                _adopt(self, name, kernel=kernel, bias=bias)
        self.built = True

    def call(
        self,
        nodes: tf.Tensor,
        edges: tf.Tensor,
        subjects: tf.Tensor,
        objects: tf.Tensor,
        *,
        dropout: Dropout,
    ) -> tf.Tensor:
        """Nodes [M, W], and edges [K, W] with their ends [K], to each node plus its last state."""
        ends = (objects, subjects) if self.reverse else (subjects, objects)
        edges = self.edge_update.own_part(edges)
        graph = _graph(nodes, edges, *ends, self.bidirectional, self_loops=True)
        for _ in range(self.rounds):
            graph = self.node_update(self.edge_update(graph), dropout)
            graph = graph.replace(edges=self.edge_update.own_part(graph.edges))
        return nodes + graph.nodes


class SelfAttention(keras.layers.Layer):
    """The released code's other network, not the paper's. It ignores the edges' vectors.

    Keys and queries are made once. Each round feeds the values to a GRU, then replaces them by
    attention over arriving edges. The result is a linear layer on the GRU's last state.
    """

    def __init__(
        self,
        width: int,
        rounds: int,
        heads: int,
        key_width: int,
        bidirectional: bool,
        self_loops: bool,
    ) -> None:
        super().__init__(name="self_attention")
        self.rounds, self.heads = rounds, heads
        self.bidirectional, self.self_loops = bidirectional, self_loops
        # Glorot uniform per gate, biases included, as Sonnet 1 had it.
        uniform = snt.initializers.RandomUniform(-math.sqrt(3 / width), math.sqrt(3 / width))
        self.gru = gru = snt.GRU(width, uniform, uniform, uniform)
        gru(tf.zeros([1, width]), gru.initial_state(1))
        with keras.name_scope(self.name):
            if rounds:
                self.node_keys = dense("node_keys", width, key_width, "glorot_uniform", False)
                self.node_queries = dense("node_queries", width, key_width, "glorot_uniform", False)
            self.node_states = dense("node_states", width, width, "glorot_uniform")
            _adopt(
                self, "gru", kernel=gru.input_to_hidden, recurrent=gru.hidden_to_hidden, bias=gru.b
            )
        self.built = True

    def call(
        self,
        nodes: tf.Tensor,
        edges: tf.Tensor,
        subjects: tf.Tensor,
        objects: tf.Tensor,
        *,
        dropout: Dropout,
    ) -> tf.Tensor:
        """Nodes [M, W], and edges [K, W] with their ends [K], to new nodes [M, W]."""
        graph = _graph(nodes, edges, subjects, objects, self.bidirectional, self.self_loops)

        def by_head(rows: tf.Tensor) -> tf.Tensor:
            return tf.reshape(rows, [-1, self.heads, rows.shape[1] // self.heads])

        values, state = nodes, tf.zeros_like(nodes)
        if self.rounds:
            keys, queries = by_head(self.node_keys(nodes)), by_head(self.node_queries(nodes))
        for _ in range(self.rounds):
            _, state = self.gru(values, state)
            attended = modules.SelfAttention()(by_head(values), keys, queries, graph).nodes
            values = tf.reshape(attended, [-1, nodes.shape[1]])
        _, state = self.gru(values, state)
        return self.node_states(state)
