"""Writes each photo's proposals and their features, for prepare. The same command resumes.

python -m wsgg.extract --images=FOLDER --output_dir=OUT [--annotations=FILE]

With --annotations it describes their boxes instead of detecting any, for SGCls and PredCls.
"""

import pathlib

from wsgg import cli
from wsgg.errors import UserError
from wsgg.photos import annotated, detector, extraction, reading

cli.uses(__name__, cli.IMAGES, cli.OUTPUT_DIR, cli.DETECTOR, cli.ANNOTATIONS)


def main() -> None:
    photos = reading.find(pathlib.Path(cli.required(cli.IMAGES)))
    output, boxes = pathlib.Path(cli.required(cli.OUTPUT_DIR)), None
    if cli.ANNOTATIONS.value:
        images = annotated.by_photo(cli.ANNOTATIONS.value, photos)
        every = ((name, annotated.distinct_boxes(image)) for name, image in images.items())
        if not (boxes := {name: own for name, own in every if len(own)}):
            raise UserError(f"{cli.ANNOTATIONS.value[0]}: has no boxes for these photos")
        if len(boxes) < len(photos):
            print(f"Leaving out {len(photos) - len(boxes)} photos that have no annotated box")
        photos = {name: path for name, path in photos.items() if name in boxes}
    done = extraction.extract(detector.load(cli.DETECTOR.value), photos, output, boxes)
    print(done.summary(output))
    cli.report_skipped(done.skipped)


if __name__ == "__main__":
    cli.run(main)
