"""A build, from start to end. Its folder appears whole or not at all."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import pathlib
import shutil
import sqlite3
from collections.abc import Sequence

from wsgg import config
from wsgg.building import build_report, earlier, sizing, vectors, vocabularies
from wsgg.building.detector_words import DetectorVectors
from wsgg.building.feature_folder import FeatureFolder
from wsgg.building.from_photos import Photos
from wsgg.building.sizing import IMPROVED, OPEN, PAPER
from wsgg.building.staging import Staging
from wsgg.data import extractors, features
from wsgg.data.graph_lines import SPLITS
from wsgg.data.roles import Role
from wsgg.detectors import detector
from wsgg.detectors.owl.detector import OwlVit
from wsgg.parsing import english
from wsgg.parsing.parser import Parser
from wsgg.sources.image import AnnotatedImages, Dropped, Image
from wsgg.utils import beam, files
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)
_VECTORS = "en_core_web_lg"


@dataclasses.dataclass
class Build:
    """All that a prepared folder is made from. `run` writes it."""

    sources: Sequence[AnnotatedImages]
    word_vectors: str | None  # by default _VECTORS; the open-vocabulary recipe needs none
    parser: Parser
    features: pathlib.Path | None = None
    captions: AnnotatedImages | None = None  # for the sources' images
    classes: vocabularies.Classes | None = None  # in their complete roles, in place of the sources'
    is_paper: bool = False  # Its splits are fixed, and the paper's recipe isn't sized to it.
    recipe: str | None = None  # of sizing.RECIPES; by default the first that the data allows
    match_inflections: bool = False
    max_proposals: int | None = None
    validation_images: int | None = None
    skip_missing_features: bool = False
    beam_options: str | None = None
    photos: Photos | None = None  # in place of features
    detector: str | None = None  # as --detector, which the open-vocabulary recipe asks about words
    extends: pathlib.Path | None = None  # the output itself, if its images are to stay

    def run(self, output: pathlib.Path) -> None:
        """Writes the records, the vocabularies, a config and a report to a new or empty folder."""
        check_output(output, bool(self.extends))
        if self.match_inflections and not self._classes().words:
            raise UserError("--match_inflections needs its targets: --closed_vocabulary_file")
        beam.check(self.beam_options)
        # Wrong vectors are refused before the work, if it is clear by now that they are needed.
        needs_vectors = self.photos and self._recipe(self.photos.detector.identity) != OPEN
        if self.word_vectors or needs_vectors:
            vectors.select(self.word_vectors or _VECTORS, (), common=2)

        with files.atomic_folder(output, "pipeline.pbtxt") as folder:
            work = folder / "work"
            work.mkdir()
            try:
                lines = self._write(folder, work / "images.sqlite")
            except sqlite3.OperationalError as error:
                raise UserError(f"{output}: can't be written: {error}") from error
            shutil.rmtree(work)
            files.write_text(folder / "report.txt", "\n".join(lines) + "\n")
            check_output(output, bool(self.extends))
            if self.extends:
                earlier.keep_other_files(self.extends, folder)
        _log.info("\n".join(lines))

    def _write(self, folder: pathlib.Path, staged: pathlib.Path) -> list[str]:
        """Fills the folder, and returns the lines of the report."""
        with contextlib.closing(Staging(staged)) as staging:
            set_aside = self._stage(staging)
            dropped = list(build_report.dropped(staging.dropped()))
            sizes = {split: size for split in SPLITS if (size := staging.sizes()[split])}
            if "train" not in sizes:
                raise UserError("; ".join(["no image is left to train on", *dropped]))
            with files.writing(folder / "dropped.txt") as file:
                file.writelines(f"{where}: {reason}\n" for where, reason in staging.dropped())
            paths = (path for _, _, path in staging.images("train", range(sizes["train"])))
            loaded = (features.load(path, self.max_proposals) for path in paths)
            sample = next((each for each in loaded if len(each.boxes)), None)
            if sample is None:
                raise UserError("no training image has a proposal")

        from wsgg.building import shards  # Late, as it imports TensorFlow.

        _log.info("Writing %d images", sum(sizes.values()))
        width, extractor = sample.features.shape[1], sample.extractor
        plan = shards.plan(folder, sizes, sample.features.nbytes)
        classes, recipe = self._classes(), self._recipe(extractor)
        source = self._vectors(recipe, extractor)
        targets = [word for word, _ in classes.words]
        tidy = recipe != PAPER and self.parser.mended
        spelling = shards.Spelling(targets, self.match_inflections, tidy)
        recorded = extractor
        if self.is_paper and not extractor:  # The authors' files don't say what made them.
            recorded = extractors.FASTER_RCNN
        writer = shards.Writer(
            staged, self.parser, width, extractor, recorded, self.max_proposals, spelling
        )
        tallies = shards.write(writer, plan, self.beam_options)
        if recipe != OPEN and tallies["train"].totals["boxed"]:
            raise UserError(f"--boxed needs the {OPEN} recipe: no other model learns from boxes")
        shards.describe(folder, plan)

        _log.info("Finding the words' vectors")
        pipeline = sizing.recipe(tallies, width, recipe)
        for reader in config.record_readers(pipeline) if extractor else ():
            reader.extractor = extractor
        if recipe != PAPER or not self.is_paper:
            sizing.fit(pipeline, tallies, recipe)
        if self.photos:
            pipeline.eval_config.photos_dir = str(self.photos.folder.absolute())
        options = config.model_options(pipeline).preprocess_options
        words = vocabularies.write(folder, options, tallies["train"], classes, source)
        sizing.fit_batch(pipeline, len(words.training))
        (folder / "pipeline.pbtxt").write_text(config.to_text(pipeline), encoding="utf-8")
        return [*dropped, *build_report.kept(tallies, words, pipeline, set_aside)]

    def _recipe(self, extractor: str) -> str:
        is_open = extractor.startswith(f"{extractors.OWL_VIT}/")
        if self.recipe == OPEN and not is_open:
            given = extractor or "an unknown detector"
            raise UserError(f"--recipe={OPEN} needs OWL-ViT's features, and these are of {given}")
        return self.recipe or (PAPER if self.is_paper else OPEN if is_open else IMPROVED)

    def _vectors(self, recipe: str, extractor: str) -> vocabularies.PublishedVectors:
        if recipe != OPEN:
            if not (self.word_vectors or self.photos):
                vectors.select(_VECTORS, (), common=2)
            return vocabularies.PublishedVectors(self.word_vectors or _VECTORS)
        if self.word_vectors:
            _log.info("--word_vectors isn't used: this recipe asks its detector about words")
        owl = self.photos.detector if self.photos else detector.load_for(extractor, self.detector)
        assert isinstance(owl, OwlVit)
        return DetectorVectors(owl)

    def _classes(self) -> vocabularies.Classes:
        """A data set's classes are all that is predicted, unless other files come with it."""
        given = self.classes or vocabularies.Classes()
        words = [(word, Role.OBJECT) for each in self.sources for word in each.entities]
        words += [(word, Role.PREDICATE) for each in self.sources for word in each.predicates]
        words = [*given.words, *(use for use in words if use[1] & ~given.complete)]
        are_all = all(each.entities for each in self.sources)
        return vocabularies.Classes(words, vocabularies.EVERY_ROLE if are_all else given.complete)

    def _stage(self, staging: Staging) -> int:
        """Reads the sources and finds each image's features. Counts those set aside to validate."""
        for number, source in enumerate(self.sources):
            staging.add(source.images, number)
        if self.captions and not staging.add_captions(self.captions.images):
            raise UserError("none of the captions has the id or the file name of an image")
        unpacked, again = staging.path.with_name("earlier"), {}
        if self.extends:
            _log.info("Keeping the images of %s", self.extends)
            again = staging.add_earlier(earlier.images(self.extends, unpacked), len(self.sources))
        if staging.has_captions:  # A missing model or another language is refused before the work.
            captions = (text for _, image in staging.usable() for text in image.captions)
            sample = list(itertools.islice(captions, english.SAMPLE))
            english.check(sample, self.parser.parse(sample))
        may_skip = self.skip_missing_features or all(source.is_public for source in self.sources)

        @functools.cache
        def folders(path: pathlib.Path) -> FeatureFolder:
            images = (
                image for _, image in staging.usable() if (image.features or self.features) == path
            )
            return FeatureFolder(path, images)

        def find(image: Image) -> pathlib.Path | Dropped:
            old = image if image.features == unpacked else again.get(image.key.name)
            if not old:
                return find_new(image)
            if old is not image and self.photos:  # With a new photo of that name, too.
                earlier.check_same_photo(old, self.photos.features_of(image))
            return features.path_of(unpacked, earlier.scratch_name(old))

        def find_new(image: Image) -> pathlib.Path | Dropped:
            if self.photos:
                return self.photos.features_of(image)
            folder = image.features or self.features
            if not folder:
                raise UserError(
                    f"{image.where}: is a new image, so it needs --images or --features"
                )
            if path := folders(folder).find(image):
                return path
            if may_skip:
                return Dropped(image.where, "no feature file")
            raise UserError(
                f"{image.where}: the image {image.id!r} has no feature file, such as "
                f"{folder}/{image.key.name}.npz; --skip_missing_features leaves such images out"
            )

        if self.photos:
            new = (image for _, image in staging.usable() if image.features != unpacked)
            self.photos.extract(new, may_skip, self.beam_options, again)
        staging.settle(find)
        return 0 if self.is_paper else staging.set_validation_aside(self.validation_images)


def check_output(output: pathlib.Path, extend: bool = False) -> None:
    """Refuses a folder that already holds something, unless that is to be extended."""
    if extend:
        earlier.check(output)
    elif output.exists() and not (output.is_dir() and not files.contents(output)):
        raise UserError(
            f"{output}: already holds something; remove it, name a new folder, or add to a "
            "prepared one with --extend"
        )
