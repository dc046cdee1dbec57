"""The builder behind `tfds build`, `tfds.load` and `python -m wsgg.prepare --dataset`."""

import dataclasses
import pathlib
from typing import Any

import tensorflow_datasets as tfds
from tensorflow_datasets.core import dataset_builder

from wsgg.building.build import Build
from wsgg.parsing.parser import Parser
from wsgg.sources import downloads, formats, paper
from wsgg.utils.errors import UserError

# Options of tensorflow-datasets' own writers, which aren't used: see building/shards.py.
_UNSUPPORTED = (
    *("max_examples_per_split", "num_shards", "min_shard_size", "max_shard_size"),
    *("beam_runner", "beam_options"),
)


class PaperConfig(tfds.core.BuilderConfig):
    """One of the paper's data sets: a kind of supervision on a split of Visual Genome."""

    def build(
        self,
        manual_dir: pathlib.Path,
        parser: Parser,
        features: pathlib.Path | None = None,
        word_vectors: str | None = None,
        validation_images: int | None = None,
        max_proposals: int | None = None,
    ) -> Build:
        """Finds or downloads its files, and returns the build to run. None is as in the paper."""
        public = downloads.Downloads(manual_dir)
        dataset = paper.Dataset(self.name, public, validation_images)
        source, captions = dataset.source(features), dataset.captions()
        return Build(
            [source],
            word_vectors or str(public.get(downloads.GLOVE)),
            parser,
            captions=formats.source(captions) if captions else None,
            is_paper=True,
            max_proposals=max_proposals or paper.PROPOSALS,
        )


class Wsgg(dataset_builder.FileReaderBuilder):
    """The paper's six data sets, such as "wsgg/vg_gt_graph_xu".

    What it writes is a whole prepared folder: the records, the vocabularies and a config.
    """

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = tuple(PaperConfig(name=name) for name in paper.NAMES)
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        f'Unpack the "metadata" download of {paper.METADATA_PAGE} into manual_dir. '
        "The other files are downloaded, unless they are there too."
    )
    # To find this itself, tensorflow-datasets imports a package that it doesn't install.
    code_path = tfds.core.Path(__file__)

    def download_and_prepare(self, *, download_config: Any = None, **options: Any) -> None:
        """Writes the data set unless it is there. Google Cloud has no copy, and isn't asked."""
        given = download_config or tfds.download.DownloadConfig()
        own = dataclasses.replace(given, try_download_gcs=False)
        super().download_and_prepare(download_config=own, **options)

    def _info(self) -> tfds.core.DatasetInfo:
        from wsgg.building import shards  # Late, as it imports TensorFlow.

        return tfds.core.DatasetInfo(
            builder=self, description=shards.DESCRIPTION, features=shards.schema()
        )

    def _download_and_prepare(self, dl_manager: Any, download_config: Any) -> None:
        self._refuse_unsupported(download_config)
        # One process: more would run the script that called `tfds.load` again.
        parser = Parser(mended=False, workers=1)
        build = self.builder_config.build(pathlib.Path(dl_manager.manual_dir), parser)
        build.run(pathlib.Path(self.data_dir))
        self.info.set_splits(tfds.builder_from_directory(self.data_dir).info.splits)

    def _refuse_unsupported(self, download_config: Any) -> None:
        usual = tfds.download.DownloadConfig()
        for name in _UNSUPPORTED:
            if getattr(download_config, name) != getattr(usual, name):
                raise UserError(f"wsgg's data sets don't take the option {name}")
        if self.info.file_format != tfds.core.FileFormat.TFRECORD:
            raise UserError("wsgg's data sets are written only as TFRecords")
        if "://" in self.data_dir:
            raise UserError(f"{self.data_dir_root}: build on a local disk, and copy the folder")
