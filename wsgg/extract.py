"""Writes each photo's proposals and their features, for prepare. The same command resumes.

python -m wsgg.extract --images=FOLDER --output_dir=OUT [--annotations=FILE]

With --annotations it describes their boxes instead of detecting any, for SGCls and PredCls.
"""

import pathlib

from wsgg.data import photo_files
from wsgg.detectors import detector
from wsgg.detectors.extraction import Extraction
from wsgg.detectors.speed import Speed
from wsgg.sources import annotated_photos
from wsgg.sources.columns import Named
from wsgg.utils import beam, cli, remote
from wsgg.utils.errors import UserError

cli.uses(__name__, cli.IMAGES, cli.OUTPUT_DIR, cli.DETECTOR, cli.ANNOTATIONS)
cli.uses(__name__, *cli.SPEED, cli.BEAM_OPTIONS)


def main() -> None:
    """Extracts the features that the flags ask for, and prints a summary."""
    cli.begin(f"Extracting the features of {cli.required(cli.IMAGES)}")
    photos = photo_files.find(pathlib.Path(cli.IMAGES.value))
    output, boxes = pathlib.Path(cli.required(cli.OUTPUT_DIR)), None
    if remote.is_uri(cli.OUTPUT_DIR.value):
        raise UserError(
            "--output_dir must be on a local file system, as features are read from one"
        )
    if cli.ANNOTATIONS.value:
        images = annotated_photos.by_photo(cli.ANNOTATIONS.value, photos, Named())
        boxes = annotated_photos.boxes_by_photo(images, photos)
        photos = {name: photos[name] for name in boxes}
    beam.check(cli.BEAM_OPTIONS.value)
    finder = detector.load(cli.DETECTOR.value, Speed(*cli.speed()))
    done = Extraction(finder, photos, output, boxes, cli.BEAM_OPTIONS.value).run()
    print(done.summary(output))
    cli.report_skipped(done.skipped)


if __name__ == "__main__":
    cli.run(main)
