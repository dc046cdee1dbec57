"""Turns a checkpoint of the original WSSGG code into a model folder.

python -m wsgg.import_checkpoint --pipeline_proto=CONFIG --checkpoint=PREFIX --model_dir=FOLDER
"""

from wsgg.models import experiment, registry
from wsgg.storage.folder import ModelFolder
from wsgg.utils import cli
from wsgg.utils.errors import UserError

cli.uses(__name__, cli.PIPELINE_PROTO, cli.OVERRIDE, cli.CHECKPOINT, cli.MODEL_DIR)


def main() -> None:
    """Runs the command with its flags."""
    prefix, model_dir = cli.required(cli.CHECKPOINT), cli.required(cli.MODEL_DIR)
    if ModelFolder(model_dir).has_model():
        raise UserError(f"{model_dir}: already holds a model; give a new folder")
    cli.begin(f"Importing {prefix}")
    run = experiment.load(
        cli.required(cli.PIPELINE_PROTO), model_dir, cli.OVERRIDE.value, kind=registry.GENERATOR
    )
    from wsgg.training import original

    optimizer = run.pipeline.train_config.optimizer
    checkpoint = original.read_checkpoint(prefix, run.new_model(), optimizer)
    with run.folder.training():
        run.folder.save_setup(run.pipeline, run.words)
        run.folder.save(checkpoint, keep=0)
    state = "with" if checkpoint.optimizer else "without"
    print(f"Wrote {run.folder}, at step {checkpoint.step}, {state} the optimizer's state")


if __name__ == "__main__":
    cli.run(main)
