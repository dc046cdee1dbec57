"""Refuses configs that are incomplete, contradictory or impossible."""

import itertools
import math
from collections.abc import Callable

from wsgg import config
from wsgg.protos import model_pb2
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
_PAPER_ONLY = {f"{n}_options" for n in ("linguistic", "grounding", "detection", "common_sense")}
_PAPER_ONLY |= {"hidden_units"}


def check(pipeline: Pipeline) -> None:
    """What every command needs of a config."""
    for name, setting in config.settings(pipeline):
        ruled = (rule for endings, rule in _RULES.items() if name.endswith(endings))
        wanted, holds = next(ruled, _NOT_NEGATIVE)
        for value in setting if isinstance(setting, list) else [setting]:
            if type(value) in (int, float) and not (math.isfinite(value) and holds(value)):
                raise UserError(f"config: {name} is {value}; it must be {wanted}")

    readers = [name for name in config.READERS if getattr(pipeline, name).ListFields()]
    _need(bool(readers), "a train_reader, eval_reader or test_reader is needed")
    if config.is_glat(pipeline):
        _check_glat(pipeline, readers)
        return
    for name in readers:
        is_records = getattr(pipeline, name).HasField("caption_graph_reader")
        _need(is_records, f"{name} needs a caption_graph_reader; a scene_graph_reader is for GLAT")
    widths = {name: config.reader(pipeline, name).feature_dimensions for name in readers}
    _need(len(set(widths.values())) == 1, f"the readers' feature_dimensions differ: {widths}")
    _need(pipeline.model.HasExtension(model_pb2.Cap2SG.ext), "model { [Cap2SG.ext] } is missing")
    model = config.model_options(pipeline)
    _need(
        model.HasField("pair_options") or not config.detections(pipeline),
        "only pair_options reads detections",
    )
    _check_model(model)


def check_training(pipeline: Pipeline) -> None:
    """What training needs besides."""
    options = pipeline.train_config
    _need(options.HasField("max_steps"), "train_config.max_steps is missing")
    _need(
        bool(options.optimizer.WhichOneof("optimizer")),
        "train_config.optimizer needs adam, adagrad or rmsprop",
    )
    kind = options.learning_rate_schedule.WhichOneof("schedule")
    _need(bool(kind), "train_config.learning_rate_schedule needs a schedule")
    schedule = getattr(options.learning_rate_schedule, str(kind))
    if kind == "piecewise_constant_decay":
        rising = all(a < b for a, b in itertools.pairwise(schedule.boundaries))
        _need(
            rising and len(schedule.values) == len(schedule.boundaries) + 1,
            f"{kind} needs rising boundaries, and one more of values than of boundaries",
        )
        return
    for name in ("initial_learning_rate", "decay_steps", "decay_rate"):
        _need(getattr(schedule, name, 1) > 0, f"{kind}.{name} is missing")


def _check_model(model: model_pb2.Cap2SG) -> None:
    words = model.preprocess_options
    for name in ("vocabulary_file", "glove_vocabulary_file", "glove_embedding_file"):
        _need(getattr(words, name), f"preprocess_options.{name} is missing")

    if model.HasField("pair_options"):
        present = {field.name for field, _ in model.ListFields()}
        for name in sorted(present & _PAPER_ONLY):
            _need(False, f"pair_options leaves no use for {name}")

    network = model.linguistic_options.graph_network
    if model.HasField("linguistic_options"):
        _need(
            bool(network.WhichOneof("network")),
            "linguistic_options.graph_network needs message_passing, self_attention or no_graph",
        )
    passing, attention = network.message_passing, network.self_attention
    _need(
        not (passing.use_reverse_edges and passing.add_bi_directional_edges),
        "message_passing.use_reverse_edges needs add_bi_directional_edges: false",
    )
    _need(
        attention.key_dims % attention.n_head == 0 == words.embedding_dims % attention.n_head,
        f"self_attention.n_head ({attention.n_head}) must divide key_dims and embedding_dims",
    )
    if model.HasField("common_sense_options"):
        beams = (
            model.relation_options.relation_max_total_size * model.common_sense_options.beam_size
        )
        _need(
            beams <= limits.TRIPLES,
            f"relation_options.relation_max_total_size x beam_size is {beams}; "
            f"the limit is {limits.TRIPLES}",
        )


def _check_glat(pipeline: Pipeline, readers: list[str]) -> None:
    model = config.glat_options(pipeline)
    _need(len(pipeline.model.ListFields()) == 1, "model has both [Cap2SG.ext] and [Glat.ext]")
    heads = model.global_heads + model.subject_heads + model.object_heads + model.neighbour_heads
    _need(heads > 0 and model.n_layer > 0, "GLAT needs a layer and a head")
    if not model.HasField("fine_tune"):
        _need(model.mask_probability > 0, "with a mask_probability of 0, GLAT only learns to copy")
        return
    for name in "glat_dir", "perception_dir", "targets":
        _need(model.fine_tune.HasField(name), f"fine_tune.{name} is missing")
    for name in readers:
        is_records = getattr(pipeline, name).HasField("caption_graph_reader")
        _need(is_records, f"for fine_tune, {name} needs a caption_graph_reader")


def _need(holds: bool, problem: str) -> None:
    if not holds:
        raise UserError(f"config: {problem}")
