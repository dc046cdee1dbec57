"""Trains, validates or tests a model.

python -m wsgg.train --pipeline_proto=CONFIG [--model_dir=FOLDER] [--job=JOB]
"""

from absl import flags

from wsgg.data.word_files import WordFiles
from wsgg.models import experiment, registry
from wsgg.utils import cli
from wsgg.utils.errors import UserError

cli.uses(
    __name__,
    cli.PIPELINE_PROTO,
    cli.OVERRIDE,
    cli.MODEL_DIR,
    cli.CHECKPOINT,
    cli.CLOSED_VOCABULARY_FILE,
    *(*cli.WORD_FILES, cli.DETECTOR),
    *(cli.TASK, cli.GLAT_DIR, cli.GRAPH_CONSTRAINT),
)
_JOB = flags.DEFINE_enum(
    "job",
    "train_and_evaluate",
    ["train_and_evaluate", "train", "evaluate", "test"],
    "evaluate validates the latest checkpoint once; test scores the best on test_reader.",
)
_INIT_FROM = flags.DEFINE_string(
    "init_from", None, "A model folder or an export to start from, on other photos and words."
)
_MIRRORED = flags.DEFINE_bool("use_mirrored_strategy", True, "Train on every visible GPU.")
_TESTING_INPUT = flags.DEFINE_string(
    "testing_input_pattern", None, "The test job's records, in place of test_reader's."
)
_TESTING_RESULT = flags.DEFINE_string(
    "testing_res_file",
    None,
    "The test job's CSV, relative to model_dir. Default: testing_result_file.csv, with the task "
    "and _fused or _constrained in its name if those are asked for.",
)
_GROUNDING = flags.DEFINE_bool("grounding", False, "The test job measures grounding too.")


def main() -> None:
    """Runs the command with its flags."""
    job = _JOB.value
    if cli.CHECKPOINT.value and job.startswith("train"):
        raise UserError(
            "--checkpoint is for the evaluate and test jobs; training resumes by itself"
        )
    if _INIT_FROM.value and not job.startswith("train"):
        raise UserError("--init_from is for training")
    for_recall = [
        flag.name
        for flag in (cli.TASK, cli.GLAT_DIR, cli.GRAPH_CONSTRAINT, _GROUNDING)
        if flag.value
    ]
    if for_recall and job != "test":
        raise UserError(f"--{for_recall[0]} is for --job=test")
    asked = experiment.request(
        cli.PIPELINE_PROTO.value,
        cli.MODEL_DIR.value,
        cli.OVERRIDE.value,
        cli.CLOSED_VOCABULARY_FILE.value,
        _TESTING_INPUT.value if job == "test" else None,
    )
    cli.begin(f"Loading TensorFlow, for --job={job}")
    from wsgg.models.base.model import TestOptions
    from wsgg.training import cluster, jobs

    def settled() -> experiment.Experiment:
        run = experiment.settle(asked, registry.GENERATOR if for_recall else None)
        return run.with_word_files(WordFiles(*cli.word_files()))

    if job == "test":
        run = settled()
        decoding = experiment.load_decoding(cli.GLAT_DIR.value, cli.GRAPH_CONSTRAINT.value)
        options = TestOptions(cli.TASK.value or "", _GROUNDING.value, decoding)
        jobs.test(run, cli.CHECKPOINT.value, _TESTING_RESULT.value or _result_file(), options)
    elif job == "evaluate":
        jobs.evaluate(settled(), cli.CHECKPOINT.value)
    else:
        place = cluster.join(_MIRRORED.value)  # first, as settling a config can read records
        jobs.train(settled(), place, job == "train_and_evaluate", _INIT_FROM.value)


def _result_file() -> str:
    kind = "fused" if cli.GLAT_DIR.value else "constrained" if cli.GRAPH_CONSTRAINT.value else ""
    return "_".join(filter(None, ["testing_result_file", cli.TASK.value, kind])) + ".csv"


if __name__ == "__main__":
    cli.run(main)
