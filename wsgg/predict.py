"""Writes the scene graphs of photos or of records, as JSON Lines, as pictures or as a page.

python -m wsgg.predict --images=PHOTOS --output=graphs.jsonl --draw=PICTURES [--model_dir=FOLDER]
python -m wsgg.predict --model_dir=FOLDER --input_pattern='GLOB' --output=graphs.jsonl
"""

import pathlib
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from absl import flags

from wsgg.data import features, photo_files, readable, tasks
from wsgg.data.features import Features
from wsgg.data.word_files import WordFiles
from wsgg.detectors import detector, extraction
from wsgg.detectors.speed import Speed
from wsgg.inference import cache
from wsgg.models import experiment, registry
from wsgg.sources import annotated_photos
from wsgg.sources.columns import Named
from wsgg.sources.image import Image
from wsgg.storage import starter
from wsgg.storage.folder import ModelFolder
from wsgg.utils import beam, cli, files, progress, remote
from wsgg.utils.errors import UserError
from wsgg.visualize.picture_folder import PictureFolder

if TYPE_CHECKING:
    from wsgg.inference.served import Served

_FOR_FOLDERS = (
    *(cli.CHECKPOINT, cli.CLOSED_VOCABULARY_FILE, cli.OVERRIDE),
    *(cli.GLAT_DIR, cli.GRAPH_CONSTRAINT),
)
cli.uses(__name__, cli.MODEL_DIR, cli.EXPORT_DIR, cli.OUTPUT, cli.TASK, *_FOR_FOLDERS)
cli.uses(__name__, cli.IMAGES, cli.DETECTOR, cli.ANNOTATIONS, *cli.COLUMNS, *cli.WORD_FILES)
cli.uses(
    __name__,
    cli.DRAW,
    cli.DRAW_FORMAT,
    cli.REPORT,
    cli.TOP,
    cli.FEATURES,
    *cli.SPEED,
    cli.BEAM_OPTIONS,
)
_INPUT = flags.DEFINE_multi_string(
    "input_pattern", [], "TFRecord files. It can be repeated. --images then only gives pictures."
)
_CACHE = flags.DEFINE_bool(
    "cache", True, "Keep the photos' features beside the output, so that the same command resumes."
)
_MIN_SCORE = flags.DEFINE_float(
    "min_score", None, "A readable graph of the relations with at least this score, from 0 to 1."
)


def _check_flags() -> None:
    if not (_INPUT.value or cli.IMAGES.value or cli.FEATURES.value):
        raise UserError("--images, --features or --input_pattern is required")
    if not (cli.OUTPUT.value or cli.DRAW.value or cli.REPORT.value):
        raise UserError("--output is required, or --draw or --report")
    readable.check(cli.TOP.value, _MIN_SCORE.value)
    if cli.MODEL_DIR.value and cli.EXPORT_DIR.value:
        raise UserError("give either --model_dir or --export_dir")
    if cli.EXPORT_DIR.value and (given := [flag.name for flag in _FOR_FOLDERS if flag.value]):
        raise UserError(f"--{given[0]} needs --model_dir: an export is fixed")
    if _INPUT.value and (given := [f.name for f in (cli.ANNOTATIONS, cli.FEATURES) if f.value]):
        raise UserError(f"--{given[0]} is for photos: records have their own")
    for_detecting = [*cli.SPEED, cli.BEAM_OPTIONS, *[cli.DETECTOR] * (not cli.OBJECTS_FILE.value)]
    given = [flag.name for flag in for_detecting if flag.value]
    if given and (_INPUT.value or not cli.IMAGES.value):
        raise UserError(f"--{given[0]} is for photos: records and feature files have their own")
    if cli.TASK.value in tasks.WITH_BOXES and not (_INPUT.value or cli.IMAGES.value):
        raise UserError(f"--task={cli.TASK.value} needs --images beside --features")
    beam.check(cli.BEAM_OPTIONS.value)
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


def _model(folder: str) -> Served:
    from wsgg.inference import served

    words = WordFiles(*cli.word_files())
    if cli.EXPORT_DIR.value:
        return served.from_export(remote.as_path(cli.EXPORT_DIR.value), words)
    closed = cli.CLOSED_VOCABULARY_FILE.value
    run = experiment.load(None, folder, cli.OVERRIDE.value, closed, registry.GENERATOR)
    run = run.with_word_files(words)
    decoding = experiment.load_decoding(cli.GLAT_DIR.value, cli.GRAPH_CONSTRAINT.value)
    return served.from_decoder(run.trained_model(cli.CHECKPOINT.value).decoder(decoding))


def _cache() -> pathlib.Path | None:
    """Beside a file that is written, or else among the pictures; never on a remote file system."""
    file = cli.OUTPUT.value or cli.REPORT.value
    path = f"{file}.cache" if file else f"{cli.DRAW.value}/.cache"
    return pathlib.Path(path) if _CACHE.value and not remote.is_uri(path) else None


def _detected(
    extractor: str, photos: extraction.Photos, truths: Mapping[str, Image], skipped: list[str]
) -> Iterator[tuple[str, Features]]:
    """Each photo's name and features. SGCls and PredCls take only those with annotated boxes."""
    finder = detector.load_for(extractor, cli.DETECTOR.value, Speed(*cli.speed()))
    has_boxes = cli.TASK.value in tasks.WITH_BOXES
    boxes = annotated_photos.boxes_by_photo(truths, photos) if has_boxes else None
    wanted = {name: photos[name] for name in boxes} if boxes else photos
    folder = pathlib.Path(cli.FEATURES.value) if cli.FEATURES.value else None
    if not folder and (beside := _cache()):
        folder = cache.folder(beside, pathlib.Path(cli.IMAGES.value), finder, has_boxes)
    if folder:
        work = extraction.Extraction(finder, wanted, folder, boxes, cli.BEAM_OPTIONS.value)
        found = work.stream(skipped)
    elif cli.BEAM_OPTIONS.value:
        raise UserError("--beam_options needs a local folder for its results: give --features")
    else:
        found = extraction.detect(finder, wanted, skipped, boxes)
    yield from progress.counted(found, len(wanted), "photos")
    if folder and not cli.FEATURES.value:
        cache.tidy(folder, photos)


def main() -> None:
    """Runs the command with its flags."""
    _check_flags()
    output, pictures, page = (
        remote.as_path(f.value) if f.value else None for f in (cli.OUTPUT, cli.DRAW, cli.REPORT)
    )
    given = ", ".join(_INPUT.value) or cli.IMAGES.value or cli.FEATURES.value
    cli.begin(f"Predicting the scene graphs of {given}")
    folder = "" if cli.EXPORT_DIR.value else cli.model_dir(starter.PATH)
    photos = photo_files.find(pathlib.Path(cli.IMAGES.value)) if cli.IMAGES.value else {}
    stored = {} if photos or _INPUT.value else features.find(pathlib.Path(cli.FEATURES.value))
    truths = annotated_photos.by_photo(
        cli.ANNOTATIONS.value, photos or stored, Named(*cli.columns())
    )
    _check_outputs(output, pictures, page, (photos or stored).values())
    from wsgg.inference import prediction, writing

    model, skipped, task = _model(folder), list[str](), cli.TASK.value or ""
    if _INPUT.value:
        reader = prediction.open_records(model, _INPUT.value, task)
        results = prediction.of_records(model, reader, photos, skipped, is_shown=bool(page))
    else:
        model = model.for_photos(len(photos or stored))
        if stored:
            found = progress.counted(prediction.stored_features(model, stored), len(stored))
        else:
            found = _detected(model.reads.extractor, photos, truths, skipped)
            found = found if task in tasks.WITH_BOXES else prediction.warming_up(model, found)
        results = prediction.of_photos(model, found, photos, truths, task)
    results = (result.cut(cli.TOP.value, _MIN_SCORE.value) for result in results)
    drawn = PictureFolder(pictures, cli.DRAW_FORMAT.value) if pictures else None
    count = writing.write(results, output, drawn, page)
    written = ", ".join(str(path) for path in (output, pictures, page) if path)
    print(f"Wrote {count} scene graphs to {written}")
    cli.report_skipped(skipped)


if __name__ == "__main__":
    cli.run(main)
