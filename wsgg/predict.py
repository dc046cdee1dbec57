"""Writes the scene graphs of photos or of records, as JSON Lines, as pictures or as a page.

python -m wsgg.predict --images=PHOTOS --output=graphs.jsonl --draw=PICTURES [--model_dir=FOLDER]
python -m wsgg.predict --model_dir=FOLDER --input_pattern='GLOB' --output=graphs.jsonl
"""

import pathlib
from collections.abc import Iterable

from absl import flags

from wsgg.data import photo_files, readable, tasks
from wsgg.data.word_files import WordFiles
from wsgg.detectors import detector
from wsgg.models import experiment, registry
from wsgg.sources import annotated_photos
from wsgg.sources.columns import Named
from wsgg.storage import starter
from wsgg.storage.folder import ModelFolder
from wsgg.utils import cli, files, remote
from wsgg.utils.errors import UserError

_FOR_FOLDERS = (
    *(cli.CHECKPOINT, cli.CLOSED_VOCABULARY_FILE, cli.OVERRIDE),
    *(cli.GLAT_DIR, cli.GRAPH_CONSTRAINT),
)
cli.uses(__name__, cli.MODEL_DIR, cli.EXPORT_DIR, cli.OUTPUT, cli.TASK, *_FOR_FOLDERS)
cli.uses(__name__, cli.IMAGES, cli.DETECTOR, cli.ANNOTATIONS, *cli.COLUMNS, *cli.WORD_FILES)
_INPUT = flags.DEFINE_multi_string(
    "input_pattern", [], "TFRecord files. It can be repeated. --images then only gives pictures."
)
_DRAW = flags.DEFINE_string("draw", None, "A folder for a picture of each graph.")
_REPORT = flags.DEFINE_string("report", None, "An HTML page to browse the graphs in.")
_TOP = flags.DEFINE_integer(
    "top", None, "Give a readable graph of up to so many relations, in place of the whole list."
)
_MIN_SCORE = flags.DEFINE_float(
    "min_score", None, "The same, of the relations with at least this score, from 0 to 1."
)


def _check_flags() -> None:
    if not (_INPUT.value or cli.IMAGES.value):
        raise UserError("--images or --input_pattern is required")
    if not (cli.OUTPUT.value or _DRAW.value or _REPORT.value):
        raise UserError("--output is required, or --draw or --report")
    readable.check(_TOP.value, _MIN_SCORE.value)
    if cli.MODEL_DIR.value and cli.EXPORT_DIR.value:
        raise UserError("give either --model_dir or --export_dir")
    if cli.EXPORT_DIR.value and (given := [flag.name for flag in _FOR_FOLDERS if flag.value]):
        raise UserError(f"--{given[0]} needs --model_dir: an export is fixed")
    for_photos = [cli.ANNOTATIONS] if cli.OBJECTS_FILE.value else [cli.ANNOTATIONS, cli.DETECTOR]
    if _INPUT.value and (given := [flag.name for flag in for_photos if flag.value]):
        raise UserError(f"--{given[0]} is for photos: records have their own")
    if cli.TASK.value in tasks.WITH_BOXES and not (_INPUT.value or cli.ANNOTATIONS.value):
        raise UserError(f"--task={cli.TASK.value} needs the photos' boxes: give --annotations")


def _check_outputs(
    output: pathlib.Path | None,
    pictures: pathlib.Path | None,
    page: pathlib.Path | None,
    photos: Iterable[pathlib.Path],
) -> None:
    inputs = [*files.match(_INPUT.value), *cli.ANNOTATIONS.value, *photos]
    inputs += filter(None, [flag.value for flag in (cli.CLOSED_VOCABULARY_FILE, *cli.WORD_FILES)])
    for folder in filter(None, [starter.PATH, cli.MODEL_DIR.value, cli.GLAT_DIR.value]):
        inputs += ModelFolder(folder).own_files()
    if cli.EXPORT_DIR.value:
        inputs.append(remote.as_path(cli.EXPORT_DIR.value) / "saved_model.pb")
    files.check_outputs([output, page], inputs, pictures)


def main() -> None:
    """Runs the command with its flags."""
    _check_flags()
    output, pictures, page = (
        remote.as_path(f.value) if f.value else None for f in (cli.OUTPUT, _DRAW, _REPORT)
    )
    photos = photo_files.find(pathlib.Path(cli.IMAGES.value)) if cli.IMAGES.value else {}
    truths = annotated_photos.by_photo(cli.ANNOTATIONS.value, photos, Named(*cli.columns()))
    _check_outputs(output, pictures, page, photos.values())
    folder = "" if cli.EXPORT_DIR.value else cli.model_dir(starter.PATH)
    from wsgg.inference import prediction, served, writing

    words = WordFiles(*cli.word_files())
    if cli.EXPORT_DIR.value:
        model = served.from_export(remote.as_path(cli.EXPORT_DIR.value), words)
    else:
        closed = cli.CLOSED_VOCABULARY_FILE.value
        run = experiment.load(None, folder, cli.OVERRIDE.value, closed, registry.GENERATOR)
        run = run.with_word_files(words)
        decoding = experiment.load_decoding(cli.GLAT_DIR.value, cli.GRAPH_CONSTRAINT.value)
        model = served.from_decoder(run.trained_model(cli.CHECKPOINT.value).decoder(decoding))
    skipped: list[str] = []
    if _INPUT.value:
        reader = prediction.open_records(model, _INPUT.value, cli.TASK.value or "")
        results = prediction.of_records(model, reader, photos, skipped, is_shown=bool(page))
    else:
        finder = detector.load_for(model.reads.extractor, cli.DETECTOR.value)
        results = prediction.of_photos(model, finder, photos, truths, skipped, cli.TASK.value or "")
    results = (result.cut(_TOP.value, _MIN_SCORE.value) for result in results)
    count = writing.write(results, output, pictures, page)
    written = ", ".join(str(path) for path in (output, pictures, page) if path)
    print(f"Wrote {count} scene graphs to {written}")
    cli.report_skipped(skipped)


if __name__ == "__main__":
    cli.run(main)
