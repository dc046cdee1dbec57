"""Writes a self-contained SavedModel.

python -m wsgg.export [--model_dir=FOLDER] --export_dir=EXPORT
"""

from absl import flags

from wsgg.data.word_files import WordFiles
from wsgg.models import experiment, registry
from wsgg.storage import starter
from wsgg.utils import cli, remote

cli.uses(
    __name__,
    cli.MODEL_DIR,
    cli.EXPORT_DIR,
    cli.CHECKPOINT,
    cli.CLOSED_VOCABULARY_FILE,
    *(*cli.WORD_FILES, cli.DETECTOR),
    cli.OVERRIDE,
    cli.GLAT_DIR,
    cli.GRAPH_CONSTRAINT,
)
_JIT_COMPILE = flags.DEFINE_bool(
    "jit_compile", True, "Compile with XLA. Turn it off for a runtime that has no XLA."
)


def main() -> None:
    """Runs the command with its flags."""
    path = remote.as_path(cli.required(cli.EXPORT_DIR))
    run = experiment.load(
        None,
        cli.model_dir(starter.PATH),
        cli.OVERRIDE.value,
        cli.CLOSED_VOCABULARY_FILE.value,
        registry.GENERATOR,
    ).with_word_files(WordFiles(*cli.word_files()))
    decoding = experiment.load_decoding(cli.GLAT_DIR.value, cli.GRAPH_CONSTRAINT.value)
    from wsgg.serving import saved_model

    saved_model.check_replaceable(path)
    decoder = run.trained_model(cli.CHECKPOINT.value).decoder(decoding)
    saved_model.export(decoder, path, _JIT_COMPILE.value)
    print(f"Wrote {path}, with {len(decoder.vocabulary) - 1} words")


if __name__ == "__main__":
    cli.run(main)
