"""Writing and opening exports."""

import dataclasses
import json
from typing import Any

import tensorflow as tf

from wsgg.detectors.owl.detector import OwlVit
from wsgg.models.base.constrained import ConstrainedDecoder
from wsgg.models.base.decoder import BaseDecoder
from wsgg.serving import warm_up
from wsgg.serving.photo_signature import PhotoSignature
from wsgg.serving.signatures import Signatures, chained
from wsgg.storage import migrations
from wsgg.utils import files, remote, runtime
from wsgg.utils.errors import UserError
from wsgg.utils.remote import AnyPath

KEY = "saved_model.pb"  # the file that makes a folder an export
_DESCRIPTION = "assets.extra/wsgg.json"
MODEL = "assets.extra/model"  # an open model's own folder, for other words and for grounding
_CONTENTS = (
    *(KEY, "fingerprint.pb", "variables/variables.*"),
    *(_DESCRIPTION, warm_up.FILE, MODEL, f"{MODEL}/*"),
)


@dataclasses.dataclass(frozen=True)
class Description:
    """What an export says of itself, in assets.extra/wsgg.json."""

    format: int
    feature_dimensions: int
    max_n_proposal: int
    vocabulary: list[str]
    extractor: str = ""
    detections: bool = False
    fused: bool = False
    constrained: bool = False


def export(
    decoder: BaseDecoder, path: AnyPath, jit_compile: bool = False, detector: OwlVit | None = None
) -> None:
    """Writes a SavedModel, which takes photos too if it is given the model's `detector`.

    An earlier export at `path` is replaced; anything else is refused.
    """
    check_replaceable(path)
    module, reads = tf.Module(), decoder.model.reader_options
    module.graphs = Signatures(decoder)
    serve = chained(module.graphs.plain, jit_compile)
    chained(module.graphs.named, False).get_concrete_function()  # Only what is traced is saved.
    signatures = {"serving_default": serve, "serving_examples": module.graphs.of_examples(serve)}
    if detector:
        module.photos = PhotoSignature(detector, jit_compile)
        signatures["serving_images"] = module.photos.feeding(serve, len(serve.input_signature))
    description = Description(
        migrations.FORMAT,
        reads.feature_dimensions,
        reads.max_n_proposal,
        decoder.vocabulary.words[1:],
        reads.extractor,
        reads.detections,
        bool(decoder.stages),
        isinstance(decoder, ConstrainedDecoder),
    )
    with files.atomic_folder(path, KEY) as partial:
        try:
            options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
            tf.saved_model.save(module, str(partial), signatures, options)
        except tf.errors.OpError as error:
            raise OSError(error.message.rpartition("; ")[2]) from error
        files.write_text(partial / _DESCRIPTION, json.dumps(vars(description), indent=1))
        warm_up.write(partial, signatures, reads.max_n_proposal)
        if decoder.model.is_open:
            decoder.model.save_folder(partial / MODEL)


def load(path: AnyPath) -> tuple[Any, Description]:
    """Its `Signatures`, or all of an export before 0.5, and its description. Later are refused."""
    if not (path / _DESCRIPTION).exists():
        raise UserError(f"{path}: isn't an export of wsgg: it has no {_DESCRIPTION}")
    runtime.use_full_float32()
    try:
        fields = json.loads(files.read_text(path / _DESCRIPTION, "export's description"))
        if fields["format"] > migrations.FORMAT:
            raise UserError(f"{path}: is from a later wsgg; upgrade to read it")
        with remote.local(path) as own:
            loaded = tf.saved_model.load(str(own))
        return getattr(loaded, "graphs", loaded), Description(**fields)
    except (tf.errors.OpError, OSError, ValueError, LookupError, TypeError) as error:
        raise UserError(f"{path}: the export is damaged: {error}") from error


def check_replaceable(path: AnyPath) -> None:
    """Refuses a path that holds anything but an export."""
    if not path.exists():
        return
    if not path.is_dir():
        raise UserError(f"{path}: is a file, not a folder")
    ours = {file for pattern in _CONTENTS for file in path.glob(pattern)}
    ours |= {path / folder for folder in ("assets", "assets.extra", "variables")}
    # One that was killed while it was being replaced may lack its description.
    is_export = (path / _DESCRIPTION).exists() or any(
        (path / f"{files.PARTIAL}{age}").exists() for age in ("old", "new")
    )
    waiting = files.contents(path)
    for entry in waiting:
        if entry not in ours or not is_export:
            raise UserError(
                f"{path}: holds something other than an export of wsgg "
                f"({str(entry).removeprefix(f'{path}/')}); give a new or an empty folder"
            )
        waiting += entry.iterdir() if entry.is_dir() else []
