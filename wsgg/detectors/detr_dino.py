"""A detector that has never seen Visual Genome: DETR with DINOv2's regions and features.

PyTorch is imported late, as every use of a detector imports this module to register it.
"""

import contextlib
import hashlib
import pathlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from wsgg.data import extractors
from wsgg.data.features import Features
from wsgg.detectors import regions
from wsgg.detectors.detector import DETECTORS, Detector
from wsgg.utils.errors import UserError

# Changing any of these changes the features, and needs a new version.
_DETR_SIDE, _DINO_SIDE, _PATCH = 480, 336, 14  # Photos are made square, so batches need no padding.
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_PROPOSALS, _OBJECTS, _CONFIDENT, _OVERLAP = 36, 16, 0.5, 0.55
_REVISIONS = {
    "detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
}
_PINNED_VERSION, _PINNED_DIGEST = "1/079434886db4", "d3507851244e"
REGION = "region"  # the label of a proposal that isn't DETR's


@DETECTORS.register(extractors.DETR_DINO)
class DetrDino(Detector):
    """Up to 36 proposals with features 384 wide. Without a folder, it downloads its two models."""

    def __init__(self, folder: pathlib.Path | None = None) -> None:
        try:
            import scipy  # noqa: F401  For the regions.
            import timm  # noqa: F401  DETR's backbone, which transformers misses after the download.
            import torch
            import transformers
        except ImportError as error:
            raise UserError(
                f"detr-dinov2 needs the images extra: pip install '.[images]' ({error})"
            ) from error
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.batch_size = 16 if self._device.type == "cuda" else 2
        self._detr = self._load(transformers.DetrForObjectDetection, "detr-resnet-50", folder)
        self._dino = self._load(transformers.Dinov2Model, "dinov2-small", folder)
        self.version = self._version_of(folder) if folder else _PINNED_VERSION

    @classmethod
    def recognises(cls, path: pathlib.Path) -> bool:
        """Whether it is a folder with copies of the two models."""
        return (path / "dinov2-small").is_dir()

    def _load(self, kind: Any, name: str, folder: pathlib.Path | None) -> Any:
        source = str(folder / name) if folder else f"facebook/{name}"
        try:
            with _quietly():
                model = kind.from_pretrained(
                    source, revision=_REVISIONS[name], use_safetensors=True
                )
        except OSError as error:
            advice = "without a network, --detector can name a folder with both models"
            raise UserError(f"{source}: can't be loaded; {advice}: {error}") from error
        return model.eval().to(self._device)

    def _version_of(self, folder: pathlib.Path) -> str:
        """A copy of the pinned models has their version. Any other weight or label changes it."""
        import safetensors.torch

        labels = repr(sorted(self._detr.config.id2label.items())).encode()
        paths = (path for name in _REVISIONS for path in (folder / name).glob("*.safetensors"))
        # By value, as the library renames tensors when it saves them again.
        tensors = (each for path in paths for each in safetensors.torch.load_file(path).values())
        values = (each.float().numpy().tobytes() for each in tensors if each.is_floating_point())
        whole = extractors.digest([labels, *sorted(hashlib.sha256(v).digest() for v in values)])
        if whole == _PINNED_DIGEST:
            return _PINNED_VERSION
        # Stored models know their detector by a digest of these two tensors alone.
        telling = self._detr.class_labels_classifier.weight, self._dino.layernorm.weight
        short = extractors.digest(each.numpy(force=True).tobytes() for each in telling)
        return f"1/{whole}" if _PINNED_VERSION.endswith(short) else f"1/{short}/{whole}"

    def run(
        self, pictures: Sequence[Image.Image], boxes: Sequence[np.ndarray] | None
    ) -> list[Features]:
        """Proposes boxes unless they are given, and averages DINOv2's patches over each."""
        import torch

        side = _DINO_SIDE // _PATCH
        tokens = self._forward(self._dino, pictures, _DINO_SIDE).last_hidden_state[:, 1:].cpu()
        if boxes is None:
            found = self._forward(self._detr, pictures, _DETR_SIDE)
            queries = zip(
                found.logits.softmax(-1).cpu().numpy(), found.pred_boxes.cpu().numpy(), strict=True
            )
            unit = torch.nn.functional.normalize(tokens, dim=-1)
            parts = (regions.regions(each, side) for each in torch.cdist(unit, unit).numpy())
            proposals = [
                self._propose(*query, own) for query, own in zip(queries, parts, strict=True)
            ]
        else:
            proposals = [Features(own, np.zeros(0)) for own in boxes]
        return [
            own._replace(
                features=(torch.from_numpy(regions.pooling(own.boxes, side)) @ patches).numpy()
            )
            for own, patches in zip(proposals, tokens, strict=True)
        ]

    def _forward(self, network: Any, pictures: Sequence[Image.Image], side: int) -> Any:
        import torch

        squares = [picture.resize((side, side), Image.Resampling.BILINEAR) for picture in pictures]
        pixels = torch.from_numpy(np.array(squares)).to(self._device) / 255
        pixels = (pixels - pixels.new_tensor(_MEAN)) / pixels.new_tensor(_DEVIATION)
        with torch.inference_mode():
            return network(pixel_values=pixels.permute(0, 3, 1, 2))

    def _propose(self, classes: np.ndarray, centred: np.ndarray, parts: np.ndarray) -> Features:
        """DETR's confident objects, then the regions, then DETR's other guesses."""
        scores = classes[:, :-1].max(axis=1)  # The last class is "nothing".
        order = np.argsort(-scores, kind="stable")
        centres, halves = centred[order][:, [1, 0]], centred[order][:, [3, 2]] / 2
        boxes = np.concatenate([np.hstack([centres - halves, centres + halves]).clip(0, 1), parts])
        names = self._detr.config.id2label
        labels = [names[n] for n in classes[order, :-1].argmax(axis=1).tolist()]
        labels += [REGION] * len(parts)
        # Regions rank just under the confident objects. With no score, training would pass them by.
        scores = np.pad(scores[order], (0, len(parts)), constant_values=_CONFIDENT)

        objects = regions.distinct(boxes[: (scores > _CONFIDENT).sum()], _OVERLAP, _OBJECTS)
        rows = np.array([*objects, *range(len(order), len(boxes)), *range(len(order))])
        rows = rows[regions.distinct(boxes[rows], _OVERLAP, _PROPOSALS)]
        return Features(
            boxes[rows], np.zeros(0), [labels[row] for row in rows], scores[rows].tolist()
        )


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """For loading a model, with the caller's logging and random numbers left as they were."""
    import torch
    import transformers

    logs = transformers.logging
    level, has_bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        logs.set_verbosity(level)
        if has_bars:
            logs.enable_progress_bar()
