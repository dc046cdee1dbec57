"""The default detector: DETR's objects and DINOv2's regions, described by DINOv2's features."""

import hashlib
import pathlib
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import timm  # noqa: F401  DETR's backbone. transformers would miss it only after the download.
import torch
import transformers
from PIL import Image

from wsgg.data import extractors
from wsgg.data.features import Features
from wsgg.errors import UserError
from wsgg.photos import regions

# Changing any of these changes the features, and needs a new version in the identity.
_DETR_SIDE, _DINO_SIDE, _PATCH = 480, 336, 14  # Photos are made square, so batches need no padding.
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_PROPOSALS, _OBJECTS, _CONFIDENT, _OVERLAP = 36, 16, 0.5, 0.55
REGION = "region"  # the label of a proposal that isn't DETR's


class DetrDino:
    longer_side = 1024

    def __init__(self, folder: pathlib.Path | None = None) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.batch_size = 16 if self._device.type == "cuda" else 2
        self._detr = self._load(transformers.DetrForObjectDetection, "detr-resnet-50", folder)
        self._dino = self._load(transformers.Dinov2Model, "dinov2-small", folder)
        telling = self._detr.class_labels_classifier.weight, self._dino.layernorm.weight
        digest = hashlib.sha256(b"".join(each.numpy(force=True).tobytes() for each in telling))
        self.identity = f"{extractors.DETR_DINO}/1/{digest.hexdigest()[:12]}"
        self.seconds = 0.0

    def _load(self, kind: Any, name: str, folder: pathlib.Path | None) -> Any:
        source = str(folder / name) if folder else f"facebook/{name}"
        try:
            return kind.from_pretrained(source, use_safetensors=True).eval().to(self._device)
        except OSError as error:
            advice = "without a network, --detector can name a folder with both models"
            raise UserError(f"{source}: can't be loaded; {advice}: {error}") from error

    @torch.inference_mode()
    def __call__(
        self, pictures: Sequence[Image.Image], boxes: Sequence[np.ndarray] | None = None
    ) -> list[Features]:
        side = _DINO_SIDE // _PATCH
        tokens = self._run(self._dino, pictures, _DINO_SIDE).last_hidden_state[:, 1:].cpu()
        if boxes is None:
            found = self._run(self._detr, pictures, _DETR_SIDE)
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

    def _run(self, network: Any, pictures: Sequence[Image.Image], side: int) -> Any:
        squares = [picture.resize((side, side), Image.Resampling.BILINEAR) for picture in pictures]
        pixels = torch.from_numpy(np.array(squares)).to(self._device) / 255
        pixels = (pixels - pixels.new_tensor(_MEAN)) / pixels.new_tensor(_DEVIATION)
        start = time.perf_counter()
        result = network(pixel_values=pixels.permute(0, 3, 1, 2))
        result[0].sum().item()  # Waits for a GPU.
        self.seconds += time.perf_counter() - start
        return result

    def _propose(self, classes: np.ndarray, centred: np.ndarray, parts: np.ndarray) -> Features:
        """DETR's confident objects, then the regions, then DETR's other guesses."""
        scores = classes[:, :-1].max(axis=1)  # The last class is "nothing".
        order = np.argsort(-scores, kind="stable")
        centres, halves = centred[order][:, [1, 0]], centred[order][:, [3, 2]] / 2
        boxes = np.concatenate([np.hstack([centres - halves, centres + halves]).clip(0, 1), parts])
        names = self._detr.config.id2label
        labels = [names[n] for n in classes[order, :-1].argmax(axis=1).tolist()] + [REGION] * len(
            parts
        )
        # Regions rank just under the confident objects. With no score, training would pass them by.
        scores = np.pad(scores[order], (0, len(parts)), constant_values=_CONFIDENT)

        objects = regions.distinct(boxes[: (scores > _CONFIDENT).sum()], _OVERLAP, _OBJECTS)
        rows = np.array([*objects, *range(len(order), len(boxes)), *range(len(order))])
        rows = rows[regions.distinct(boxes[rows], _OVERLAP, _PROPOSALS)]
        return Features(
            boxes[rows], np.zeros(0), [labels[row] for row in rows], scores[rows].tolist()
        )
