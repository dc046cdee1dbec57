"""Writes records, vocabularies, word vectors and a config that trains on them.

python -m wsgg.prepare --images=PHOTOS --captions=FILE --output_dir=OUT
python -m wsgg.prepare --annotations=FILE --features=FOLDER --word_vectors=FILE --output_dir=OUT
python -m wsgg.prepare --dataset=vg_gt_graph_xu --output_dir=data/vg_gt_graph_xu
"""

import pathlib
import shlex

from absl import flags

from wsgg.building import build
from wsgg.building.from_photos import Photos
from wsgg.data import word_files
from wsgg.parsing.parser import Parser
from wsgg.sources import downloads, formats, paper
from wsgg.sources.columns import Named
from wsgg.utils import cli, limits
from wsgg.utils.errors import UserError

cli.uses(
    __name__,
    *(cli.ANNOTATIONS, cli.CAPTIONS, cli.PARSER, cli.SPACY_MODEL, cli.WORKERS),
    *(cli.CLOSED_VOCABULARY_FILE, cli.OUTPUT_DIR, cli.IMAGES, cli.DETECTOR, *cli.COLUMNS),
)
_VECTORS = "en_core_web_lg"
_DATASET = flags.DEFINE_enum("dataset", None, paper.NAMES, "One of the paper's.")
_MANUAL_DIR = flags.DEFINE_string(
    "manual_dir", "downloads", "Where --dataset's files are, or are downloaded to."
)
_FEATURES = flags.DEFINE_string(
    "features", None, "A folder with an .npz file for each image. For --images: OUT.features."
)
_WORD_VECTORS = flags.DEFINE_string(
    "word_vectors",
    None,
    "GloVe or word2vec text (also .zip or .gz), or a spaCy model. "
    f"Default: {_VECTORS}, or GloVe for --dataset.",
)
_RECIPE = flags.DEFINE_enum(
    "recipe",
    None,
    ["improved", "paper"],
    "The config's model. Default: improved, except for --dataset.",
)
_MATCH_INFLECTIONS = flags.DEFINE_bool(
    "match_inflections", False, "Map nouns and predicates to the predicted words' inflections."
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
_SKIP_MISSING = flags.DEFINE_bool(
    "skip_missing_features", False, "Leave out the images that have no feature file."
)
_BEAM_OPTIONS = flags.DEFINE_string(
    "beam_options", None, "Write the records on Apache Beam, as in '--runner=FnApiRunner'."
)


def main() -> None:
    output = pathlib.Path(cli.required(cli.OUTPUT_DIR))
    build.check_output(output)
    features = pathlib.Path(_FEATURES.value) if _FEATURES.value else None
    captions = pathlib.Path(cli.CAPTIONS.value) if cli.CAPTIONS.value else None
    paths = [pathlib.Path(path) for path in cli.ANNOTATIONS.value]
    if bool(_DATASET.value) == bool(paths or captions):
        raise UserError("give either --dataset, or --annotations or --captions")
    photos = None
    if cli.IMAGES.value:
        kept = features or pathlib.Path(f"{output.resolve()}.features")
        if _DATASET.value or kept.resolve().is_relative_to(output.resolve()):
            raise UserError(
                "--images can't be used with --dataset, or with --features in the output"
            )
        photos = Photos(pathlib.Path(cli.IMAGES.value), kept, cli.DETECTOR.value)
    elif cli.DETECTOR.value:
        raise UserError("--detector needs --images")
    closed = cli.CLOSED_VOCABULARY_FILE.value
    classes = [(entry.word, entry.role) for entry in word_files.read(closed)] if closed else []
    if closed and not classes:
        raise UserError(f"{closed}: holds no words")
    hints = formats.Hints(Named(*cli.columns()), photos.paths if photos else {})

    if _DATASET.value:
        public = downloads.Downloads(pathlib.Path(_MANUAL_DIR.value))
        dataset = paper.Dataset(_DATASET.value, public, _VALIDATION_IMAGES.value)
        sources, captions = [dataset.source(features)], dataset.captions()
        word_vectors = _WORD_VECTORS.value or str(public.get(downloads.GLOVE))
    else:
        if not (features or cli.IMAGES.value):
            raise UserError("--images or --features is required")
        word_vectors = _WORD_VECTORS.value or _VECTORS
        if captions and not paths:
            paths, captions = [captions], None
        sources = [formats.source(path, hints) for path in paths]

    mended = cli.PARSER.value == "mended" or not (cli.PARSER.value or _DATASET.value)
    workers = 1 if _BEAM_OPTIONS.value else cli.WORKERS.value
    with Parser(cli.SPACY_MODEL.value, mended, workers) as parser:
        build.Build(
            sources,
            word_vectors,
            parser,
            features,
            captions=formats.source(captions, hints) if captions else None,
            classes=classes,
            is_paper=bool(_DATASET.value),
            recipe=_RECIPE.value,
            match_inflections=_MATCH_INFLECTIONS.value,
            max_proposals=_MAX_PROPOSALS.value or (paper.PROPOSALS if _DATASET.value else None),
            validation_images=_VALIDATION_IMAGES.value,
            skip_missing_features=_SKIP_MISSING.value,
            beam_options=_BEAM_OPTIONS.value,
            photos=photos,
        ).run(output)
    config, logs = output / "pipeline.pbtxt", pathlib.Path("logs", output.resolve().name)
    train = ["python", "-m", "wsgg.train", f"--pipeline_proto={config}", f"--model_dir={logs}"]
    print(f"Wrote {output}. To train:\n  {shlex.join(train)}")
    cli.report_skipped(photos.skipped if photos else ())


if __name__ == "__main__":
    cli.run(main)
