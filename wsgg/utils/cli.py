"""What the commands share. They import TensorFlow late, so that mistakes are refused at once."""

import atexit
import gc
import importlib
import logging
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from absl import app, flags
from absl import logging as absl_logging

from wsgg.utils import progress, remote, runtime
from wsgg.utils.errors import UserError

# Defined here once: absl's flags are global, and several commands take these.
PIPELINE_PROTO = flags.DEFINE_string("pipeline_proto", None, "The config file.")
OVERRIDE = flags.DEFINE_multi_string(
    "override", [], "Config text to merge. A repeated field given here replaces the old one."
)
MODEL_DIR = flags.DEFINE_string(
    "model_dir", None, "The model folder. Default: the starter, or for train logs/<config name>."
)
EXPORT_DIR = flags.DEFINE_string("export_dir", None, "The SavedModel's folder.")
CHECKPOINT = flags.DEFINE_string(
    "checkpoint",
    None,
    "best, latest or a step. Default: the best by validation recall, else the latest. "
    "For import_checkpoint: the prefix of the original's checkpoint.",
)
CLOSED_VOCABULARY_FILE = flags.DEFINE_string(
    "closed_vocabulary_file", None, "The words to predict, in place of the config's."
)
OBJECTS_FILE = flags.DEFINE_string(
    "objects_file", None, "The names of the objects to predict, one a line."
)
PREDICATES_FILE = flags.DEFINE_string("predicates_file", None, "The same for predicates.")
WORD_FILES = OBJECTS_FILE, PREDICATES_FILE
GLAT_DIR = flags.DEFINE_string("glat_dir", None, "A GLAT's model folder, to fuse the output with.")
GRAPH_CONSTRAINT = flags.DEFINE_bool(
    "graph_constraint", False, "One name for each box, and one predicate for each ordered pair."
)
TASK = flags.DEFINE_enum(
    "task",
    None,
    ["sgdet", "sgcls", "predcls"],
    "sgcls gives the model every annotated box, and predcls their names too.",
    case_sensitive=False,
)
ANNOTATIONS = flags.DEFINE_multi_string(
    "annotations",
    [],
    "Graphs or captions, in any format of docs/data.md. It can be repeated.",
)
GRAPHS = flags.DEFINE_string(
    "graphs", None, "Scene graphs: JSON Lines, or any other format of docs/data.md."
)
IMAGES = flags.DEFINE_string(
    "images", None, "A folder of photos, subfolders, tars and Parquet included."
)
DETECTOR = flags.DEFINE_string(
    "detector", None, "'default', a registered detector's name, or the path of its weights."
)
FAST = flags.DEFINE_bool(
    "fast", False, "The default detector sees photos smaller, and misses more small things."
)
PRECISION = flags.DEFINE_enum(
    "precision",
    None,
    ["float32", "bfloat16", "int8"],
    "Of the default detector's arithmetic. Default: the fastest that this machine has.",
    case_sensitive=False,
)
SPEED = FAST, PRECISION
FEATURES = flags.DEFINE_string(
    "features",
    None,
    "A folder with an .npz file for each image. With --images they are kept there.",
)
BEAM_OPTIONS = flags.DEFINE_string(
    "beam_options", None, "Detect, and write records, on Apache Beam: '--runner=FnApiRunner'."
)
CAPTIONS = flags.DEFINE_string(
    "captions", None, "A file of captions in any format of docs/data.md, or a folder with them."
)
CAPTION_COLUMN = flags.DEFINE_multi_string(
    "caption_column", [], "A table's column of captions: its heading, or its number from 1."
)
IMAGE_COLUMN = flags.DEFINE_string("image_column", "", "A table's column that names the photo.")
SPLIT_COLUMN = flags.DEFINE_string("split_column", "", "A table's column of train, val and test.")
COLUMNS = CAPTION_COLUMN, IMAGE_COLUMN, SPLIT_COLUMN
PARSER = flags.DEFINE_enum(
    "parser",
    None,
    ["mended", "unmended"],
    "unmended is sng_parser as it is, and the default for the paper's data sets.",
)
SPACY_MODEL = flags.DEFINE_string(
    "spacy_model", None, "A name or a folder. Default: $WSGG_SPACY_MODEL, else en_core_web_sm."
)
WORKERS = flags.DEFINE_integer(
    "workers", None, "Processes that parse. Default: one per core, up to 32.", lower_bound=1
)
OUTPUT_DIR = flags.DEFINE_string("output_dir", None, "The folder to write.")
OUTPUT = flags.DEFINE_string(
    "output", None, "The file to write. Graphs are JSON Lines, unless it ends in .csv or .parquet."
)
DRAW = flags.DEFINE_string("draw", None, "A folder for a picture of each graph.")
DRAW_FORMAT = flags.DEFINE_enum("draw_format", "png", ["png", "svg"], "Of those pictures.")
REPORT = flags.DEFINE_string("report", None, "An HTML page to explore the graphs in.")
TOP = flags.DEFINE_integer(
    "top", None, "So many relations, as a readable graph. For search: so many photos (10)."
)
QUERY = flags.DEFINE_string("query", None, "An English sentence, such as 'a dog on a sofa'.")
_IMPORTS = flags.DEFINE_list(
    "imports", [], "Your own Python modules, which register a model, a detector or a format."
)
_LOCAL_ONLY = {
    *("images", "features", "detector", "annotations", "captions", "training_graphs"),
    *("word_vectors", "spacy_model", "manual_dir", "logs_dir"),
}


def uses(module: str, *shared: flags.FlagHolder) -> None:
    """Makes shared flags a command's own: --help lists them, and `run` refuses the others."""
    for flag in *shared, _IMPORTS:
        flags.FLAGS.register_key_flag_for_module(
            sys.argv[0] if module == "__main__" else module, flags.FLAGS[flag.name]
        )


def required(flag: flags.FlagHolder) -> str:
    """The value of a flag that the command can't do without."""
    if not flag.value:
        raise UserError(f"--{flag.name} is required")
    return flag.value


def model_dir(starter: object) -> str:
    """--model_dir, or without it the `starter`. An empty one is more likely an unset variable."""
    if "" in (MODEL_DIR.value, EXPORT_DIR.value):
        raise UserError("--model_dir or --export_dir is empty")
    if not MODEL_DIR.value:
        logging.getLogger("wsgg").info("Using the starter model, as no other is named")
    return MODEL_DIR.value or str(starter)


def columns() -> tuple[list[str], str, str]:
    """The columns of a table that the flags name: its captions, its photo and its split."""
    return CAPTION_COLUMN.value, IMAGE_COLUMN.value, SPLIT_COLUMN.value


def word_files() -> tuple[str | None, str | None, str | None]:
    """The files of objects and of predicates, and the detector that reads new words."""
    return OBJECTS_FILE.value, PREDICATES_FILE.value, DETECTOR.value


def speed() -> tuple[bool, str | None]:
    """Whether the detector is to be fast, and its precision."""
    return FAST.value, PRECISION.value


def begin(work: str) -> None:
    """Says at once what a command is about to do, as loading its libraries takes seconds."""
    logging.getLogger("wsgg").info("%s", work)


def report_skipped(names: Sequence[str]) -> None:
    """Ends a command that has done all but these photos, with a status of its own."""
    if names:
        listed = ", ".join(names if len(names) <= 5 else [*names[:5], "..."])
        print(f"Skipped {len(names)} photos that can't be read: {listed}")
        sys.exit(3)


def run(command: Callable[[], None]) -> NoReturn:
    """Parses the flags and runs `command`. A fault of input or machine ends it with one line."""
    runtime.configure()
    # TensorFlow's millions of objects live to the end. Looking them over again and again, and once
    # more at the exit, would take seconds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)

    def main(arguments: list[str]) -> None:
        absl_logging.get_absl_handler().setLevel(logging.WARNING)
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        log = logging.getLogger("wsgg")
        log.addHandler(progress.AboveBars(sys.stdout))
        log.setLevel(logging.INFO)
        log.propagate = False
        # As an exception, so that half-written files are removed.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            _refuse_extras(arguments[1:])
            _refuse_remote_paths()
            _import_modules(_IMPORTS.value)
            command()
        except (UserError, OSError) as error:
            sys.exit(f"error: {' '.join(str(error).splitlines())}")
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)

    app.run(main)
    raise AssertionError("app.run exits")


def _refuse_remote_paths() -> None:
    """Taken for a local path, gs://bucket would be a new folder named "gs:"."""
    for flag in flags.FLAGS.get_key_flags_for_module(sys.argv[0]):
        values = flag.value if isinstance(flag.value, list) else [flag.value]
        if flag.name in _LOCAL_ONLY and any(map(remote.is_uri, values)):
            raise UserError(f"--{flag.name} must be on a local file system; copy or mount it")


def _import_modules(names: Sequence[str]) -> None:
    for name in names:
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            advice = "name a module as Python imports it, from this folder or PYTHONPATH"
            raise UserError(f"--imports: {error}; {advice}") from error


def _refuse_extras(arguments: list[str]) -> None:
    if arguments:
        raise UserError(f"unexpected argument {arguments[0]!r}; put glob patterns in quotes")
    own = flags.FLAGS.get_key_flags_for_module(sys.argv[0])
    for flag in flags.FLAGS.get_flags_for_module(__name__):
        if flag.present and flag not in own:
            raise UserError(f"this command doesn't take --{flag.name}")
