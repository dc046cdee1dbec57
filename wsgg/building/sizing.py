"""The config of a prepared folder."""

import math
from collections.abc import Mapping

import numpy as np

from wsgg import config
from wsgg.building import vocabularies
from wsgg.building.tally import Tally
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.utils import limits

RECIPES = OPEN, IMPROVED, PAPER = "open_vocabulary", "improved", "paper"
_EPOCHS = {OPEN: 8, IMPROVED: 75, PAPER: 100}  # The paper's VG-GT-Graph runs for 88.
_FEWEST_STEPS, _MOST_STEPS = 500, 200_000
_HIGHEST_RATE = 1e-4
_CHECKPOINTS = 10


def recipe(tallies: Mapping[str, Tally], width: int, name: str) -> Pipeline:
    """One of RECIPES, on the folder's files. The paper's depends on the kind of supervision."""
    if name == PAPER:
        name = "captions" if tallies["train"].totals["captions"] else "gt_graph"
    # The files are in Cap2SG's section, which another model takes over only if it comes later.
    layers = ["prepared", name] if name == OPEN else [name, "prepared"]
    pipeline = config.expand(f'include: {layers} data_dir: "."', name)
    for reader in config.READERS:
        config.reader(pipeline, reader).feature_dimensions = width
    if "test" not in tallies:
        pipeline.test_reader.CopyFrom(pipeline.eval_reader)
    if "val" not in tallies:
        pipeline.ClearField("eval_reader")
    if len(tallies) == 1:
        pipeline.ClearField("test_reader")
    return pipeline


def fit(pipeline: Pipeline, tallies: Mapping[str, Tally], name: str) -> None:
    """Sizes a recipe to data that isn't the paper's."""
    train, model = tallies["train"], config.model_options(pipeline)
    proposals = max(max(tally.proposals) for tally in tallies.values())
    for reader in config.record_readers(pipeline):
        reader.max_n_proposal = proposals
    model.parse_attribute_in_training = model.parse_attribute_in_evaluation = bool(train.attributes)
    model.preprocess_options.minimum_frequency = vocabularies.minimum_frequency(train)
    model.preprocess_options.roles_file = "roles.txt"

    options, batch = pipeline.train_config, config.reader(pipeline, "train_reader").batch_size
    steps = _EPOCHS[name] * train.totals["images"] / batch
    if name == OPEN:  # It starts out good, so little data gets few steps, in which to do no harm.
        captions = np.clip(train.totals["graphs"] / train.totals["images"], 1, 5)
        steps = min(math.ceil(steps * captions**0.5), _MOST_STEPS)
    else:
        most = options.max_steps if name == PAPER else _MOST_STEPS
        steps = int(min(max(round(steps, -2), _FEWEST_STEPS), most))
    if name != PAPER:
        options.learning_rate_schedule.polynomial_decay.decay_steps = steps
    else:
        model.detection_options.predict_attributes = bool(train.attributes)
        # A shorter run goes as far as the paper's, in larger steps.
        schedule = options.learning_rate_schedule.exponential_decay
        rate = min(schedule.initial_learning_rate * options.max_steps / steps, _HIGHEST_RATE)
        schedule.initial_learning_rate = float(f"{rate:.2g}")
    options.max_steps = steps
    options.save_checkpoints_steps = min(max(steps // _CHECKPOINTS, _FEWEST_STEPS // 10), 5000)
    options.save_summary_steps = options.save_checkpoints_steps // 5
    pipeline.ClearField("eval_config")
    pipeline.eval_config.throttle_secs = 0


def fit_batch(pipeline: Pipeline, words: int) -> None:
    """Lowers the batch size, if so many words would take a step past its limit."""
    reader = config.reader(pipeline, "train_reader")
    most = limits.LOGITS // (reader.max_n_proposal * (words + 1))
    reader.batch_size = min(reader.batch_size, most)
