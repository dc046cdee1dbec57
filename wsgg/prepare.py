"""Writes records, vocabularies, word vectors and a config that trains on them.

python -m wsgg.prepare --images=PHOTOS [--captions=FILE] --output_dir=OUT
python -m wsgg.prepare --annotations=FILE --features=FOLDER --word_vectors=FILE --output_dir=OUT
python -m wsgg.prepare --dataset=vg_gt_graph_xu --output_dir=data/vg_gt_graph_xu
"""

import dataclasses
import itertools
import pathlib
import shlex

from absl import flags

from wsgg.building import build, sizing, vocabularies
from wsgg.building.from_photos import Photos
from wsgg.data import word_files
from wsgg.data.roles import Role
from wsgg.detectors.speed import Speed
from wsgg.parsing.parser import Parser
from wsgg.sources import formats, paper
from wsgg.sources import own as own_graphs
from wsgg.sources.columns import Named
from wsgg.sources.image import AnnotatedImages
from wsgg.utils import cli, limits, remote
from wsgg.utils.errors import UserError

cli.uses(
    __name__,
    *(cli.ANNOTATIONS, cli.CAPTIONS, cli.PARSER, cli.SPACY_MODEL, cli.WORKERS),
    *(*cli.WORD_FILES, *cli.SPEED, cli.FEATURES, cli.BEAM_OPTIONS),
    *(cli.CLOSED_VOCABULARY_FILE, cli.OUTPUT_DIR, cli.IMAGES, cli.DETECTOR, *cli.COLUMNS),
)
_DATASET = flags.DEFINE_enum("dataset", None, paper.NAMES, "One of the paper's.")
_MANUAL_DIR = flags.DEFINE_string(
    "manual_dir", "downloads", "Where --dataset's files are, or are downloaded to."
)
_WORD_VECTORS = flags.DEFINE_string(
    "word_vectors",
    None,
    "GloVe or word2vec text (also .zip or .gz), or a spaCy model. Default: en_core_web_lg, or "
    "GloVe for --dataset. The open_vocabulary recipe needs none.",
)
_RECIPE = flags.DEFINE_enum(
    "recipe",
    None,
    sizing.RECIPES,
    "The config's model. Default: paper for --dataset, else open_vocabulary for the default "
    "detector's features, else improved.",
)
_MATCH_INFLECTIONS = flags.DEFINE_bool(
    "match_inflections", False, "Map the words of given graphs too to the predicted inflections."
)
_MAX_PROPOSALS = flags.DEFINE_integer(
    "max_proposals", None, "Keep an image's first so many. Default: all.", 1, limits.PROPOSALS
)
_VALIDATION_IMAGES = flags.DEFINE_integer(
    "validation_images",
    None,
    "How many to set aside, if none is marked. Default: a tenth, up to 1000.",
    lower_bound=0,
)
_BOXED = flags.DEFINE_multi_string(
    "boxed", [], "Graphs that you have corrected, to learn from with their boxes."
)
_EXTEND = flags.DEFINE_bool(
    "extend", False, "Keep the images that --output_dir has, with their features and splits."
)
_SKIP_MISSING = flags.DEFINE_bool(
    "skip_missing_features", False, "Leave out the images that have no feature file."
)


def main() -> None:
    """Runs the build that the flags describe, and prints the command that trains on it."""
    output = remote.as_path(cli.required(cli.OUTPUT_DIR))
    if _EXTEND.value and (_DATASET.value or remote.is_uri(output)):
        raise UserError("--extend is for a local folder of your own data")
    build.check_output(output, _EXTEND.value)
    is_annotated = bool(cli.ANNOTATIONS.value or cli.CAPTIONS.value or _BOXED.value)
    if (_DATASET.value and is_annotated) or not (
        _DATASET.value or is_annotated or cli.IMAGES.value
    ):
        raise UserError("give either --dataset, or --images, --annotations or --captions")
    cli.begin(f"Preparing {output}")
    features = pathlib.Path(cli.FEATURES.value) if cli.FEATURES.value else None
    photos, classes = _photos(features, output), _classes()

    mended = cli.PARSER.value == "mended" or not (cli.PARSER.value or _DATASET.value)
    workers = 1 if cli.BEAM_OPTIONS.value else cli.WORKERS.value
    with Parser(cli.SPACY_MODEL.value, mended, workers) as parser:
        dataclasses.replace(
            _public(parser, features) if _DATASET.value else _own(parser, features, photos),
            classes=classes,
            detector=cli.DETECTOR.value,
            recipe=_RECIPE.value,
            match_inflections=_MATCH_INFLECTIONS.value,
            skip_missing_features=_SKIP_MISSING.value,
            beam_options=cli.BEAM_OPTIONS.value,
            extends=output if _EXTEND.value else None,
        ).run(output)
    name = output.name if remote.is_uri(output) else output.resolve().name
    config, logs = output / "pipeline.pbtxt", pathlib.Path("logs", name)
    train = ["python", "-m", "wsgg.train", f"--pipeline_proto={config}", f"--model_dir={logs}"]
    if _EXTEND.value and logs.exists():  # Its words may have changed, so it is another model.
        names = (logs.with_name(f"{name}-{number}") for number in itertools.count(2))
        new = next(each for each in names if not each.exists())
        train[-1:] = f"--model_dir={new}", f"--init_from={logs}"
    print(f"Wrote {output}. To train:\n  {shlex.join(train)}")
    cli.report_skipped(photos.skipped if photos else ())


def _photos(features: pathlib.Path | None, output: pathlib.Path) -> Photos | None:
    if not cli.IMAGES.value:
        if any(cli.speed()):
            raise UserError("--fast and --precision are for --images")
        return None
    own = pathlib.Path(output.name) if remote.is_uri(output) else output  # Features stay local.
    kept = features or pathlib.Path(f"{own.resolve()}.features")
    if _DATASET.value or kept.resolve().is_relative_to(own.resolve()):
        raise UserError("--images can't be used with --dataset, or with --features in the output")
    return Photos(pathlib.Path(cli.IMAGES.value), kept, cli.DETECTOR.value, Speed(*cli.speed()))


def _classes() -> vocabularies.Classes:
    given = word_files.WordFiles(*cli.word_files()).listed()
    if path := cli.CLOSED_VOCABULARY_FILE.value:
        if given:
            raise UserError(
                "give --closed_vocabulary_file, or --objects_file and --predicates_file"
            )
        given = {Role.UNKNOWN: path}
    words, complete = [], Role.UNKNOWN
    for role, path in given.items():
        if not (listed := word_files.read(path)):
            raise UserError(f"{path}: holds no words")
        words += [(each.word, role or each.role) for each in listed]
        complete |= role or vocabularies.EVERY_ROLE
    return vocabularies.Classes(words, complete)


def _public(parser: Parser, features: pathlib.Path | None) -> build.Build:
    from wsgg.datasets import Wsgg  # Late, as it imports tensorflow-datasets.

    return Wsgg.builder_configs[_DATASET.value].build(
        pathlib.Path(_MANUAL_DIR.value),
        parser,
        features,
        _WORD_VECTORS.value,
        _VALIDATION_IMAGES.value,
        _MAX_PROPOSALS.value,
    )


def _own(parser: Parser, features: pathlib.Path | None, photos: Photos | None) -> build.Build:
    if not (features or photos or _EXTEND.value):
        raise UserError("--images or --features is required")
    paths, captions = cli.ANNOTATIONS.value, cli.CAPTIONS.value
    if not paths:  # Alone, the captions are the annotations. They may lie among the photos.
        own = captions or (None if _BOXED.value else cli.IMAGES.value)
        paths, captions = [own] if own else [], None
    hints = formats.Hints(Named(*cli.columns()), photos.paths if photos else {})
    boxed = (own_graphs.to_learn_from(formats.graphs(path, hints)) for path in _BOXED.value)
    return build.Build(
        [*(formats.source(pathlib.Path(p), hints) for p in paths), *map(AnnotatedImages, boxed)],
        _WORD_VECTORS.value,
        parser,
        features,
        captions=formats.source(pathlib.Path(captions), hints) if captions else None,
        max_proposals=_MAX_PROPOSALS.value,
        validation_images=_VALIDATION_IMAGES.value,
        photos=photos,
    )


if __name__ == "__main__":
    cli.run(main)
