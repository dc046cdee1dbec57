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


def _softmax_over_arrivals(graph: graphs.GraphsTuple) -> tf.Tensor:
    def at_receiver(edges: tf.Tensor, reducer: object) -> tf.Tensor:
        nodes = blocks.ReceivedEdgesToNodesAggregator(reducer)(graph.replace(edges=edges))
        return blocks.broadcast_receiver_nodes_to_edges(graph.replace(nodes=nodes))

    largest = tf.stop_gradient(at_receiver(graph.edges, tf.math.unsorted_segment_max))
    weights = tf.exp(graph.edges - largest)
    return weights / at_receiver(weights, tf.math.unsorted_segment_sum)


class MessagePassing(keras.layers.Layer):
    """With z = [edge, receiver, sender], each round makes

        edge = linear(z),  node = the sum over arriving edges of softmax(scale x score(z)) x edge.

    Rounds share their weights. The result is the first node plus the last.
    """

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
        self.scale, self.keep_prob = scale, keep_prob
        deviation = 1 / math.sqrt(3 * width)
        self.edge, self.score = (
            dense(name, 3 * width, units, keras.initializers.TruncatedNormal(stddev=deviation))
            for name, units in [("edge_values", width), ("edge_scores", 1)]
        )

    def call(
        self,
        nodes: tf.Tensor,
        edges: tf.Tensor,
        subjects: tf.Tensor,
        objects: tf.Tensor,
        *,
        dropout: Dropout,
    ) -> tf.Tensor:
        ends = (objects, subjects) if self.reverse else (subjects, objects)
        # A linear layer on z is a sum of three. Each is applied before its input is copied to the
        # edges, which is a third of the work of an EdgeBlock. The score is the last column.
        kernel = tf.concat([self.edge.kernel, self.score.kernel], 1)
        bias = tf.concat([self.edge.bias, self.score.bias], 0)
        of_edge, of_receiver, of_sender = tf.split(kernel, 3)
        graph = _graph(nodes, edges @ of_edge, *ends, self.bidirectional, self_loops=True)
        sum_arrivals = blocks.ReceivedEdgesToNodesAggregator(tf.math.unsorted_segment_sum)
        for _ in range(self.rounds):
            receivers = graph.replace(nodes=graph.nodes @ of_receiver + bias)
            senders = graph.replace(nodes=graph.nodes @ of_sender)
            both = graph.edges + blocks.broadcast_receiver_nodes_to_edges(receivers)
            both += blocks.broadcast_sender_nodes_to_edges(senders)
            edges, scores = tf.split(both, [nodes.shape[1], 1], 1)
            weights = _softmax_over_arrivals(graph.replace(edges=self.scale * scores))
            arrived = sum_arrivals(graph.replace(edges=dropout(weights, self.keep_prob) * edges))
            graph = graph.replace(nodes=arrived, edges=edges @ of_edge)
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
        if rounds:
            self.node_keys = dense("node_keys", width, key_width, "glorot_uniform", False)
            self.node_queries = dense("node_queries", width, key_width, "glorot_uniform", False)
        self.node_states = dense("node_states", width, width, "glorot_uniform")

        # Glorot uniform per gate, biases included, as Sonnet 1 had it.
        uniform = snt.initializers.RandomUniform(-math.sqrt(3 / width), math.sqrt(3 / width))
        gru = snt.GRU(width, uniform, uniform, uniform)
        gru(tf.zeros([1, width]), gru.initial_state(1))
        self.gru = gru
        # Keras doesn't see Sonnet's variables unless they are wrapped.
        owned = {"kernel": gru.input_to_hidden, "recurrent": gru.hidden_to_hidden, "bias": gru.b}
        with keras.name_scope("gru"):
            self.gru_weights = [keras.Variable(value, name=name) for name, value in owned.items()]

    def call(
        self,
        nodes: tf.Tensor,
        edges: tf.Tensor,
        subjects: tf.Tensor,
        objects: tf.Tensor,
        *,
        dropout: Dropout,
    ) -> tf.Tensor:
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
