"""Writes a self-contained SavedModel.

python -m wsgg.export --model_dir=FOLDER --export_dir=EXPORT
"""

import pathlib

from absl import flags

from wsgg.models import experiment
from wsgg.utils import cli

cli.uses(
    __name__,
    cli.MODEL_DIR,
    cli.EXPORT_DIR,
    cli.CHECKPOINT,
    cli.CLOSED_VOCABULARY_FILE,
    cli.OVERRIDE,
    cli.GLAT_DIR,
    cli.GRAPH_CONSTRAINT,
)
_JIT_COMPILE = flags.DEFINE_bool(
    "jit_compile", True, "Compile with XLA. Turn it off for a runtime that has no XLA."
)


def main() -> None:
    path = pathlib.Path(cli.required(cli.EXPORT_DIR))
    run = experiment.load(
        None,
        cli.required(cli.MODEL_DIR),
        cli.OVERRIDE.value,
        cli.CLOSED_VOCABULARY_FILE.value,
        "WSSGG",
    )
    decoding = experiment.load_decoding(cli.GLAT_DIR.value, cli.GRAPH_CONSTRAINT.value)
    from wsgg.serving import saved_model

    saved_model.export(run, path, cli.CHECKPOINT.value, _JIT_COMPILE.value, decoding)
    print(f"Wrote {path}, with {len(run.vocabularies.closed) - 1} words")


if __name__ == "__main__":
    cli.run(main)
