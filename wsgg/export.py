"""Writes a self-contained SavedModel.

python -m wsgg.export [--model_dir=FOLDER] --export_dir=EXPORT
"""

from absl import flags

from wsgg.data import extractors
from wsgg.data.word_files import WordFiles
from wsgg.detectors import detector
from wsgg.detectors.owl import published
from wsgg.detectors.owl.detector import OwlVit
from wsgg.detectors.speed import Speed
from wsgg.models import experiment, registry
from wsgg.storage import starter
from wsgg.utils import cli, remote
from wsgg.utils.errors import UserError

cli.uses(
    __name__,
    cli.MODEL_DIR,
    cli.EXPORT_DIR,
    cli.CHECKPOINT,
    cli.CLOSED_VOCABULARY_FILE,
    *(*cli.WORD_FILES, cli.DETECTOR, cli.FAST),
    cli.OVERRIDE,
    cli.GLAT_DIR,
    cli.GRAPH_CONSTRAINT,
)
_JIT_COMPILE = flags.DEFINE_bool(
    "jit_compile", False, "Compile with XLA, which TensorFlow has and TensorFlow Serving may lack."
)
_WITH_DETECTOR = flags.DEFINE_bool(
    "with_detector",
    True,
    "Add serving_images, and the default detector's 360 MB, if it is the model's.",
)


def _detector(extractor: str) -> OwlVit | None:
    """The model's detector, if that can be part of an export and is at hand."""
    is_known = extractor.endswith(published.DIGEST) or cli.DETECTOR.value
    if not (_WITH_DETECTOR.value and extractor.startswith(f"{extractors.OWL_VIT}/") and is_known):
        if cli.FAST.value:
            raise UserError("--fast is for an export that holds the default detector")
        return None
    found = detector.load_for(extractor, cli.DETECTOR.value, Speed(cli.FAST.value))
    assert isinstance(found, OwlVit)
    return found


def main() -> None:
    """Runs the command with its flags."""
    path = remote.as_path(cli.required(cli.EXPORT_DIR))
    cli.begin(f"Exporting to {path}")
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
    own = _detector(decoder.model.reader_options.extractor)
    saved_model.export(decoder, path, _JIT_COMPILE.value, own)
    takes = "photos or proposals" if own else "proposals"
    print(f"Wrote {path}, with {len(decoder.vocabulary) - 1} words. It takes {takes}.")


if __name__ == "__main__":
    cli.run(main)
