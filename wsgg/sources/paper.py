"""The paper's three settings on its two splits, as the original makes them."""

import itertools
import pathlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from wsgg.sources import coco, downloads, json_files, pickles, visual_genome
from wsgg.sources.downloads import Downloads
from wsgg.sources.image import AnnotatedImages, Dropped, Image, annotated
from wsgg.utils.errors import UserError

SETTINGS = ("vg_gt_graph", "vg_cap_graph", "coco_cap_graph")
# Each split's folder, and its pickles of the split, the graphs and the names.
_METADATA = {
    "zareian": ("hanwang", "split", "sg", "class_embs"),
    "xu": ("stanford", "split_stanford", "sg_stanford_with_duplicates", "word_emb_stanford_2"),
}
NAMES = [f"{setting}_{split}" for setting in SETTINGS for split in _METADATA]
PROPOSALS = 20
METADATA_PAGE = "https://github.com/alirezazareian/vspnet"
_VALIDATION_IMAGES = 1000
_SEED = 286


class Dataset:
    """Reads one of NAMES from the downloads. `validation` replaces the paper's 1,000 images."""

    def __init__(self, name: str, public: Downloads, validation: int | None = None) -> None:
        self.setting, _, split = name.rpartition("_")
        self._public = public
        folder, *stems = _METADATA[split]
        paths = [self._metadata(f"{folder}/{stem}.pkl") for stem in stems]
        split_path, self._graphs_path, names_path = paths
        with json_files.layout(str(split_path)):
            ids, train, test = map(np.asarray, pickles.load(split_path))
            shuffled = ids[train]
            np.random.RandomState(_SEED).shuffle(shuffled)
            cut = _VALIDATION_IMAGES if validation is None else validation
            parts = shuffled[cut:], shuffled[:cut], ids[test]
        self._ids = dict(zip(("train", "val", "test"), (p.tolist() for p in parts), strict=True))
        with json_files.layout(str(names_path)):
            meta = pickles.load(names_path)[0]
            # Keyed by strings in one split and by integers in the other.
            self._entities, self._predicates = (
                {int(number): name for number, name in meta[key].items()}
                for key in ("idx_to_label", "idx_to_predicate")
            )

    def captions(self) -> pathlib.Path | None:
        """The file of captions for Visual Genome's images, in the setting that trains on those."""
        return self._public.get(downloads.REGIONS) if self.setting == "vg_cap_graph" else None

    def source(self, features: pathlib.Path | None) -> AnnotatedImages:
        """The images of all splits. `features` replaces the authors' features of Visual Genome."""
        features = features or self._public.get(downloads.VG_FEATURES)
        images: Iterator[Image | Dropped]
        if self.setting == "coco_cap_graph":
            images = itertools.chain(self._coco(), self._genome(features, "val", "test"))
        else:
            images = self._genome(features, *self._ids)
        classes = list(self._entities.values()), list(self._predicates.values())
        return AnnotatedImages(images, *classes, is_public=True)

    def _metadata(self, name: str) -> pathlib.Path:
        if path := self._public.manual(name):
            return path
        raise UserError(
            f"{self._public.manual_dir}: has no metadata/VG/{name}. It has no stable link: unpack "
            f'the "metadata" download of {METADATA_PAGE} there'
        )

    def _genome(self, features: pathlib.Path, *splits: str) -> Iterator[Image | Dropped]:
        with json_files.layout(str(self._graphs_path)):
            graphs = pickles.load(self._graphs_path)
            rows = {int(image_id): row for row, image_id in enumerate(graphs["img_ids"])}
            for split in splits:
                for image_id in self._ids[split]:
                    where, row = f"{self._graphs_path}: id {image_id}", rows.get(image_id)
                    if row is None or not len(graphs["entity_label"][row]):
                        yield Dropped(where, "no annotated entities")
                        continue
                    parts = self._annotated(graphs["triples"][row])
                    if self.setting == "vg_cap_graph":
                        del parts["graphs"]  # Even an image without captions doesn't train on it.
                    yield Image(image_id, where, split, features=features, **parts)

    def _annotated(self, triples: list[dict[str, Any]]) -> dict:
        words = [
            (
                self._entities[int(triple["subject_type"])],
                self._predicates[int(triple["predicate_type"])],
                self._entities[int(triple["object_type"])],
            )
            for triple in triples
        ]
        corners = np.reshape([[t["subject_box"], t["object_box"]] for t in triples], (-1, 2, 4))
        boxes = corners[..., [1, 0, 3, 2]]  # from x1, y1, x2, y2
        return annotated(words, boxes[:, 0], boxes[:, 1])

    def _coco(self) -> Iterator[Image | Dropped]:
        genome = visual_genome.image_data(self._public.get(downloads.IMAGE_DATA))
        if unknown := [image_id for image_id in self._ids["test"] if image_id not in genome]:
            raise UserError(f"image_data.json lacks the test image {unknown[0]}")
        tested = {genome[image_id][2] for image_id in self._ids["test"]}
        features = self._public.get(downloads.COCO_FEATURES)
        for image in coco.images(self._public.get(downloads.COCO_CAPTIONS)):
            if image.id not in tested:
                yield image._replace(split="train", features=features)
            elif not image.is_part:
                yield Dropped(image.where, "in Visual Genome's test split")
