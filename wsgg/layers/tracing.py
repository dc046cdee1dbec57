"""Keeping traced graphs small, as their size decides how long the first prediction takes."""

import functools
from collections.abc import Callable

import tensorflow as tf


def once_per_graph[Result](method: Callable[..., Result]) -> Callable[..., Result]:
    """While a graph is traced, a call with the very same arguments reuses the first one's ops."""

    @functools.wraps(method)
    def remembering(*given: object) -> Result:
        if tf.executing_eagerly():
            return method(*given)
        graph = tf.compat.v1.get_default_graph()
        calls = graph.wsgg_calls = getattr(graph, "wsgg_calls", {})  # They go when the graph does.
        if (key := (method, *map(id, given))) not in calls:
            calls[key] = method(*given), given  # While they are held, their ids stay theirs.
        return calls[key][0]

    return remembering
