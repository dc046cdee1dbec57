"""Writes the scene graphs of TFRecords' images as JSON Lines.

python -m wsgg.predict --model_dir=FOLDER --input_pattern='GLOB' --output=graphs.jsonl
"""

import pathlib

from absl import flags

from wsgg import cli
from wsgg.errors import UserError
from wsgg.storage import experiment

_FOR_FOLDERS = (
    cli.CHECKPOINT,
    cli.CLOSED_VOCABULARY_FILE,
    cli.OVERRIDE,
    cli.GLAT_DIR,
    cli.GRAPH_CONSTRAINT,
)
cli.uses(__name__, cli.MODEL_DIR, cli.EXPORT_DIR, cli.OUTPUT, cli.TASK, *_FOR_FOLDERS)
_INPUT = flags.DEFINE_multi_string("input_pattern", [], "TFRecord files. It can be repeated.")


def main() -> None:
    cli.required(_INPUT)
    output = pathlib.Path(cli.required(cli.OUTPUT))
    if bool(cli.MODEL_DIR.value) == bool(cli.EXPORT_DIR.value):
        raise UserError("give either --model_dir or --export_dir")
    from wsgg.serving import prediction, saved_model

    if cli.EXPORT_DIR.value:
        if given := [flag.name for flag in _FOR_FOLDERS if flag.value]:
            raise UserError(f"--{given[0]} needs --model_dir: an export is fixed")
        model = saved_model.from_export(pathlib.Path(cli.EXPORT_DIR.value))
    else:
        run = experiment.load(
            None, cli.MODEL_DIR.value, cli.OVERRIDE.value, cli.CLOSED_VOCABULARY_FILE.value, "WSSGG"
        )
        fusion = experiment.load_fusion(cli.GLAT_DIR.value, cli.GRAPH_CONSTRAINT.value)
        model = saved_model.from_folder(run, cli.CHECKPOINT.value, fusion)
    reader = prediction.open_records(model, _INPUT.value, cli.TASK.value or "")
    prediction.write_graphs(model, reader, output)
    print(f"Wrote {len(reader)} scene graphs to {output}")


if __name__ == "__main__":
    cli.run(main)
