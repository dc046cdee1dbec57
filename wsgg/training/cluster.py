"""This process's place in TF_CONFIG's cluster, and the devices that it trains on."""

import functools
import json
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wsgg.utils.errors import UserError

_TRAINERS = ("chief", "worker")
_EXAMPLE = (
    '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'
)


class Task(NamedTuple):
    """One process of a cluster, as TF_CONFIG describes it."""

    cluster: dict[str, list[str]]
    type: str = "worker"
    number: int = 0

    @property
    def rank(self) -> int:
        """Its number among the trainers. 0 is the chief, which alone writes."""
        chiefs = len(self.cluster.get("chief", ()))
        return chiefs + self.number if self.type == "worker" else self.number

    @property
    def trainers(self) -> int:
        """How many processes train."""
        return sum(len(self.cluster.get(kind, ())) for kind in _TRAINERS) or 1


class Place(NamedTuple):
    """Where this process trains."""

    task: Task
    strategy: tf.distribute.Strategy


def join(all_devices: bool = True) -> Place:
    """Joins TF_CONFIG's cluster, if there is one. That can't be done once a tensor is made."""
    task = read_task()
    if task.type == "evaluator":
        return Place(task, tf.distribute.get_strategy())
    return Place(task, _choose_strategy(task, all_devices))


def read_task() -> Task:
    """This process's task, from TF_CONFIG. Without that, it is the only worker."""
    try:
        given = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if not given:
            return Task({})
        cluster = {kind: hosts for kind, hosts in given["cluster"].items() if hosts}
        task = Task(cluster, given["task"]["type"], int(given["task"].get("index", 0)))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"TF_CONFIG can't be read ({error!r}); write it as {_EXAMPLE}") from error
    if unknown := {*cluster, task.type} - {*_TRAINERS, "evaluator"}:
        what = "parameter servers" if "ps" in unknown else f"tasks of type {unknown.pop()!r}"
        raise UserError(
            f"TF_CONFIG has {what}, which wsgg doesn't use. Leave them out, and list one worker "
            f"per machine (a chief and an evaluator are optional), as in {_EXAMPLE}"
        )
    if not all(isinstance(hosts, list) for hosts in cluster.values()):
        raise UserError(f"TF_CONFIG needs a list of hosts per type, as in {_EXAMPLE}")
    if task.type != "evaluator" and not 0 <= task.number < len(cluster.get(task.type, ())):
        raise UserError(f"TF_CONFIG's cluster has no {task.type} of index {task.number}")
    return task


def _choose_strategy(task: Task, all_devices: bool) -> tf.distribute.Strategy:
    if task.trainers > 1:
        trainers = {kind: task.cluster[kind] for kind in _TRAINERS if kind in task.cluster}
        resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
            tf.train.ClusterSpec(trainers),
            task_type=task.type,
            task_id=task.number,
            num_accelerators={"GPU": len(tf.config.get_visible_devices("GPU"))},
            rpc_layer="grpc",
        )
        return tf.distribute.MultiWorkerMirroredStrategy(resolver)
    os.environ.pop("TF_CONFIG", None)  # MirroredStrategy would read it.
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if all_devices and len(devices) > 1:
        return _mirrored(tuple(device.name for device in devices))
    return tf.distribute.get_strategy()


@functools.cache  # The collectives of two strategies in one process would collide.
def _mirrored(devices: tuple[str, ...]) -> tf.distribute.Strategy:
    return tf.distribute.MirroredStrategy(list(devices))


def local_replicas(task: Task, strategy: tf.distribute.Strategy) -> range:
    """The numbers of this process's replicas. Every worker has equally many."""
    each = strategy.num_replicas_in_sync // task.trainers
    return range(task.rank * each, (task.rank + 1) * each)


def share_from_chief(
    strategy: tf.distribute.Strategy, variables: Sequence[tf.Variable], is_chief: bool
) -> None:
    """Gives every worker the chief's values, so that only the chief needs the model folder.

    The variables must be of one type.
    """

    def on_replica() -> list[tf.Tensor]:
        context = tf.distribute.get_replica_context()
        own = tf.equal(context.replica_id_in_sync_group % len(strategy.extended.worker_devices), 0)
        parts = [tf.where(own & is_chief, value, tf.zeros_like(value)) for value in variables]
        return context.all_reduce("SUM", parts)

    share = tf.function(lambda: strategy.run(on_replica), autograph=False)
    values = strategy.experimental_local_results(share())
    for variable, value in zip(variables, values[0], strict=True):
        variable.assign(value)


def chiefs_bytes(strategy: tf.distribute.Strategy, data: bytes, is_chief: bool) -> bytes:
    """The chief's `data`, on every worker."""
    with strategy.scope():
        length = tf.Variable([len(data)], dtype=tf.int64)
    share_from_chief(strategy, [length], is_chief)
    size = int(length[0])
    padded = data[:size].ljust(size + -size % 8, b"\0")
    with strategy.scope():
        numbers = tf.Variable(np.frombuffer(padded, np.int64))
    share_from_chief(strategy, [numbers], is_chief)
    return numbers.numpy().tobytes()[:size]
