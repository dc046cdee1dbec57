"""The public files: from the manual folder if they are there, else by tensorflow-datasets."""

import logging
import pathlib
from typing import NamedTuple

from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)
_GENOME = "https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset"
_AUTHORS = "https://storage.googleapis.com/weakly-supervised-scene-graphs-generation"
_COCO = "http://images.cocodataset.org/annotations"


class Public(NamedTuple):
    """A file that can be downloaded."""

    name: str  # of the file or folder that is wanted
    url: str  # of a zip archive that holds it


IMAGE_DATA = Public("image_data.json", f"{_GENOME}/image_data.json.zip")
REGIONS = Public("region_descriptions.json", f"{_GENOME}/region_descriptions.json.zip")
COCO_CAPTIONS = Public("captions_train2017.json", f"{_COCO}/annotations_trainval2017.zip")
VG_FEATURES = Public("vg_frcnn_proposals", f"{_AUTHORS}/vg_frcnn_proposals.zip")
COCO_FEATURES = Public("coco_frcnn_proposals", f"{_AUTHORS}/coco_frcnn_proposals.zip")
GLOVE = Public("glove.6B.300d.txt", "https://nlp.stanford.edu/data/glove.6B.zip")


class Downloads:
    """Finds public files in a folder, and downloads into it those that aren't there."""

    def __init__(self, manual_dir: pathlib.Path) -> None:
        self.manual_dir = manual_dir

    def manual(self, name: str) -> pathlib.Path | None:
        """The file or folder `name`, if it is in the manual folder or up to four folders down."""
        return _find(self.manual_dir, name)

    def get(self, public: Public) -> pathlib.Path:
        """The path of a public file, which is unpacked or downloaded first if need be."""
        if found := self.manual(public.name):
            return found
        import tensorflow_datasets as tfds

        archive = public.url.rpartition("/")[2]
        manager = tfds.download.DownloadManager(
            download_dir=self.manual_dir / ".tfds", dataset_name="wsgg"
        )
        try:
            if saved := self.manual(archive):
                _log.info("Unpacking %s", saved)
                folder = manager.extract(saved.absolute())
            else:
                _log.info("Getting %s", public.url)
                folder = manager.download_and_extract(public.url)
        except Exception as error:  # tensorflow-datasets passes on whatever went wrong.
            advice = f"download it by hand into {self.manual_dir}"
            raise UserError(f"{saved or public.url}: {advice}; it failed with: {error}") from error
        folder = pathlib.Path(folder)
        if pathlib.Path(public.name).suffix:
            if found := _find(folder, public.name):
                return found
            raise UserError(f"{saved or public.url}: doesn't hold {public.name}")
        return folder


def _find(folder: pathlib.Path, name: str) -> pathlib.Path | None:
    found = (path for depth in range(5) for path in sorted(folder.glob("[!.]*/" * depth + name)))
    return next(found, None)
