"""The config of a prepared folder."""

from collections.abc import Mapping

from wsgg import config
from wsgg.building import vocabularies
from wsgg.building.tally import Tally
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.utils import limits

_EPOCHS, _IMPROVED_EPOCHS = 100, 75  # The paper's VG-GT-Graph runs for 88.
_FEWEST_STEPS, _MOST_STEPS = 500, 200_000
_HIGHEST_RATE = 1e-4
_CHECKPOINTS = 10


def recipe(tallies: Mapping[str, Tally], width: int, improved: bool) -> Pipeline:
    """The improved settings, or the paper's for this kind of supervision, on the folder's files."""
    papers = "captions" if tallies["train"].totals["captions"] else "gt_graph"
    name = "improved" if improved else papers
    pipeline = config.expand(f'include: ["{name}", "prepared"] data_dir: "."', name)
    for reader in config.READERS:
        config.reader(pipeline, reader).feature_dimensions = width
    if "test" not in tallies:
        pipeline.test_reader.CopyFrom(pipeline.eval_reader)
    if "val" not in tallies:
        pipeline.ClearField("eval_reader")
    if len(tallies) == 1:
        pipeline.ClearField("test_reader")
    return pipeline


def fit(pipeline: Pipeline, tallies: Mapping[str, Tally], improved: bool) -> None:
    """Sizes a recipe to data that isn't the paper's."""
    train, model = tallies["train"], config.model_options(pipeline)
    proposals = max(max(tally.proposals) for tally in tallies.values())
    for name in config.READERS:
        if getattr(pipeline, name).ListFields():
            config.reader(pipeline, name).max_n_proposal = proposals
    model.parse_attribute_in_training = model.parse_attribute_in_evaluation = bool(train.attributes)
    model.preprocess_options.minimum_frequency = vocabularies.minimum_frequency(train)
    model.preprocess_options.roles_file = "roles.txt"

    options, batch = pipeline.train_config, config.reader(pipeline, "train_reader").batch_size
    epochs, most = (_IMPROVED_EPOCHS, _MOST_STEPS) if improved else (_EPOCHS, options.max_steps)
    steps = int(min(max(round(epochs * train.totals["images"] / batch, -2), _FEWEST_STEPS), most))
    if improved:
        options.learning_rate_schedule.polynomial_decay.decay_steps = steps
    else:
        model.detection_options.predict_attributes = bool(train.attributes)
        # A shorter run goes as far as the paper's, in larger steps.
        schedule = options.learning_rate_schedule.exponential_decay
        rate = min(schedule.initial_learning_rate * options.max_steps / steps, _HIGHEST_RATE)
        schedule.initial_learning_rate = float(f"{rate:.2g}")
    options.max_steps = steps
    options.save_checkpoints_steps = min(steps // _CHECKPOINTS, 5000)
    options.save_summary_steps = options.save_checkpoints_steps // 5
    pipeline.ClearField("eval_config")
    pipeline.eval_config.throttle_secs = 0


def fit_batch(pipeline: Pipeline, words: int) -> None:
    """Lowers the batch size, if so many words would take a step past its limit."""
    reader = config.reader(pipeline, "train_reader")
    most = limits.LOGITS // (reader.max_n_proposal * (words + 1))
    reader.batch_size = min(reader.batch_size, most)
