"""Times the way from photos to graphs, beside `transformers`' OWL-ViT alone."""

import functools
import pathlib
import tempfile

from PIL import Image

from tools import timing
from wsgg.data import photo_files
from wsgg.detectors.owl import published

_FEW, _FOR_TRANSFORMERS = 4, 8  # photos


def run(images: pathlib.Path) -> None:
    """A photo's time is what more photos add: decoding and writing, but not start-up."""
    photos = [path.absolute() for path in photo_files.find(images).values()]
    if len(photos) <= _FEW:
        raise SystemExit(f"{images}: needs over {_FEW} photos")
    with tempfile.TemporaryDirectory() as name:
        folders = [_linked(photos[:count], pathlib.Path(name)) for count in (1, _FEW, len(photos))]
        one = _command("predict", folders[0])
        note = f"first line after {one.lines[0][0]:.2f} s, peak {one.gigabytes:.2f} GB"
        timing.report("predict on one photo, in all", one.seconds, note)
        for work in "predict", "extract", "predict --fast":
            few, many = (_command(work, folder) for folder in folders[1:])
            each = (many.seconds - few.seconds) / (len(photos) - _FEW)
            timing.report(f"{work}, per photo", each, f"peak {many.gigabytes:.2f} GB")
    for precision in "float32", "bfloat16":
        seconds = _transformers(photos[:_FOR_TRANSFORMERS], precision)
        timing.report(f"transformers, {precision}, per photo", seconds, "the detector alone")


def _linked(photos: list[pathlib.Path], scratch: pathlib.Path) -> pathlib.Path:
    (folder := scratch / str(len(photos))).mkdir()
    for number, path in enumerate(photos):
        (folder / f"{number}{path.suffix}").symlink_to(path)
    return folder


def _command(work: str, folder: pathlib.Path) -> timing.Run:
    name, *flags = work.split()
    with tempfile.TemporaryDirectory() as out:
        output = f"--output={out}/graphs.jsonl" if name == "predict" else f"--output_dir={out}"
        return timing.command(name, f"--images={folder}", output, *flags)


def _transformers(photos: list[pathlib.Path], precision: str) -> float:
    """The median time from a file to its boxes and embeddings, with no text encoder."""
    import torch
    import transformers

    dtype, pixels = getattr(torch, precision), transformers.OwlViTImageProcessorPil()
    model = transformers.OwlViTForObjectDetection.from_pretrained(published.download(), dtype=dtype)

    @torch.inference_mode()
    def detect(path: pathlib.Path) -> None:
        given = pixels(Image.open(path).convert("RGB"), return_tensors="pt").pixel_values
        grid, _ = model.image_embedder(given.to(dtype))
        model.box_predictor(grid.flatten(1, 2), grid)
        model.class_predictor(grid.flatten(1, 2))

    return timing.median_seconds([functools.partial(detect, path) for path in photos])
