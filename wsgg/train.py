"""Trains, validates or tests a model.

python -m wsgg.train --pipeline_proto=CONFIG [--model_dir=FOLDER] [--job=JOB]
"""

from absl import flags

from wsgg import config
from wsgg.models import experiment
from wsgg.utils import cli
from wsgg.utils.errors import UserError

cli.uses(
    __name__,
    cli.PIPELINE_PROTO,
    cli.OVERRIDE,
    cli.MODEL_DIR,
    cli.CHECKPOINT,
    cli.CLOSED_VOCABULARY_FILE,
    *(cli.TASK, cli.GLAT_DIR, cli.GRAPH_CONSTRAINT),
)
_JOB = flags.DEFINE_enum(
    "job",
    "train_and_evaluate",
    ["train_and_evaluate", "train", "evaluate", "test"],
    "evaluate validates the latest checkpoint once; test scores the best on test_reader.",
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
    job = _JOB.value
    if cli.CHECKPOINT.value and job.startswith("train"):
        raise UserError(
            "--checkpoint is for the evaluate and test jobs; training resumes by itself"
        )
    for_recall = [
        flag.name
        for flag in (cli.TASK, cli.GLAT_DIR, cli.GRAPH_CONSTRAINT, _GROUNDING)
        if flag.value
    ]
    if for_recall and job != "test":
        raise UserError(f"--{for_recall[0]} is for --job=test")
    run = experiment.load(
        cli.PIPELINE_PROTO.value,
        cli.MODEL_DIR.value,
        cli.OVERRIDE.value,
        cli.CLOSED_VOCABULARY_FILE.value,
        "WSSGG" if for_recall else None,
    )
    decoding = experiment.load_decoding(cli.GLAT_DIR.value, cli.GRAPH_CONSTRAINT.value)
    from wsgg.training import jobs

    if job == "test":
        if _TESTING_INPUT.value:
            config.set_test_input(run.pipeline, _TESTING_INPUT.value)
        task = cli.TASK.value or ""
        kind = "fused" if decoding.glat else "constrained" if decoding.graph_constraint else ""
        name = "_".join(filter(None, ["testing_result_file", task, kind]))
        result = _TESTING_RESULT.value or f"{name}.csv"
        jobs.test(run, cli.CHECKPOINT.value, result, task, decoding, _GROUNDING.value)
    elif job == "evaluate":
        jobs.evaluate(run, cli.CHECKPOINT.value)
    else:
        jobs.train(run, validate=job == "train_and_evaluate", all_devices=_MIRRORED.value)


if __name__ == "__main__":
    cli.run(main)
