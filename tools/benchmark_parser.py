"""Times `wsgg.parse`, start-up included, against a loop over sng_parser on one core. Linux only.

python -m tools.benchmark_parser captions_val2017.json
"""

import os
import pathlib
import subprocess
import sys
import tempfile
import time

import sng_parser

from wsgg.parsing import language
from wsgg.sources import formats
from wsgg.sources.image import Image

_LOOPED = 3000  # captions


def main() -> None:
    """Runs the tool with its arguments."""
    rows = formats.each_caption(pathlib.Path(sys.argv[1]))
    captions = [row.captions[0] for row in rows if isinstance(row, Image)]
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:1])
    plain = sng_parser.Parser("spacy", model=language.load(language.chosen(None)).path)
    start = time.perf_counter()
    baseline = len([plain.parse(text) for text in captions[:_LOOPED]]) / (
        time.perf_counter() - start
    )
    print(f"sng_parser.parse, 1 core: {baseline:.0f} captions a second")
    for parser in "mended", "unmended":
        for count in sorted({1, len(cores)}):
            os.sched_setaffinity(0, cores[:count])
            with tempfile.TemporaryDirectory() as out:
                flags = f"--captions={sys.argv[1]}", f"--output={out}/g", f"--parser={parser}"
                start = time.perf_counter()
                command = [sys.executable, "-m", "wsgg.parse", *flags]
                subprocess.run(command, check=True, capture_output=True)
                speed = len(captions) / (time.perf_counter() - start)
            print(f"{parser} on {count} cores: {speed:.0f}, {speed / baseline:.1f} times")


if __name__ == "__main__":
    main()
