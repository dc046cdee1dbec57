"""Refuses configs that are incomplete, contradictory or impossible."""

import itertools
import math
from collections.abc import Callable

from wsgg import config
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.utils import limits
from wsgg.utils.errors import UserError

Rule = tuple[str, Callable[[float], bool]]
_POSITIVE: Rule = ("above 0", lambda x: x > 0)
_FRACTION: Rule = ("from 0 to 1", lambda x: 0 <= x <= 1)
_NOT_NEGATIVE: Rule = ("0 or more", lambda x: x >= 0)


def _up_to(limit: int) -> Rule:
    return f"from 1 to {limit}", lambda x: 1 <= x <= limit


# By how a field's name ends. Any other number must not be negative.
_RULES: dict[tuple[str, ...], Rule] = {
    ("keep_prob",): ("above 0 and at most 1", lambda x: 0 < x <= 1),
    ("_thresh", "_threshold", "_probability", "balance"): _FRACTION,
    ("beta1", "beta2", ".decay", "momentum", "_share"): (
        "0 or more and under 1",
        lambda x: 0 <= x < 1,
    ),
    ("max_n_proposal",): _up_to(limits.PROPOSALS),
    (".max_total_size",): _up_to(limits.DETECTIONS),
    ("relation_max_total_size",): _up_to(limits.TRIPLES),
    ("candidates",): _up_to(limits.CANDIDATES),
    ("seed", "attn_scale"): ("a number", lambda x: True),
    ("_dims", "_dimensions", "_units", "batch_size", "beam_size", "per_class"): _POSITIVE,
    ("steps", "num_iterations", "n_head", "epsilon", "max_gradient_norm", "temperature"): _POSITIVE,
    ("initial_learning_rate", "decay_rate", "initial_accumulator_value"): _POSITIVE,
    # tf.data spells "choose for me" as -1.
    ("buffer_size", "num_parallel_calls", "cycle_length"): ("-1 or more", lambda x: x >= -1),
}


def check(pipeline: Pipeline) -> None:
    """Refuses a config with an impossible number, no reader or no model. Models check the rest."""
    for name, setting in config.settings(pipeline):
        ruled = (rule for endings, rule in _RULES.items() if name.endswith(endings))
        wanted, holds = next(ruled, _NOT_NEGATIVE)
        for value in setting if isinstance(setting, list) else [setting]:
            if type(value) in (int, float) and not (math.isfinite(value) and holds(value)):
                raise UserError(f"config: {name} is {value}; it must be {wanted}")

    has_reader = any(getattr(pipeline, name).ListFields() for name in config.READERS)
    need(has_reader, "a train_reader, eval_reader or test_reader is needed")
    need(bool(config.model_name(pipeline)), "a model, such as model { [Cap2SG.ext] }, is missing")


def check_training(pipeline: Pipeline) -> None:
    """Refuses a config that lacks the steps, the optimizer or the schedule to train with."""
    options = pipeline.train_config
    need(options.HasField("max_steps"), "train_config.max_steps is missing")
    need(
        bool(options.optimizer.WhichOneof("optimizer")),
        "train_config.optimizer needs adam, adagrad or rmsprop",
    )
    kind = options.learning_rate_schedule.WhichOneof("schedule")
    need(bool(kind), "train_config.learning_rate_schedule needs a schedule")
    schedule = getattr(options.learning_rate_schedule, str(kind))
    if kind == "piecewise_constant_decay":
        rising = all(a < b for a, b in itertools.pairwise(schedule.boundaries))
        need(
            rising and len(schedule.values) == len(schedule.boundaries) + 1,
            f"{kind} needs rising boundaries, and one more of values than of boundaries",
        )
        return
    for name in ("initial_learning_rate", "decay_steps", "decay_rate"):
        need(getattr(schedule, name, 1) > 0, f"{kind}.{name} is missing")


def need(holds: bool, problem: str) -> None:
    """Refuses the config with this `problem`, unless a condition `holds`."""
    if not holds:
        raise UserError(f"config: {problem}")
