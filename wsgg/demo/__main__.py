"""Runs the whole pipeline on a synthetic world. It needs no download.

python -m wsgg.demo [--output_dir=FOLDER]

The folder must be new or empty. By default it is logs/demo-1, then logs/demo-2, and so on.
"""

import itertools
import pathlib

from wsgg.utils import cli
from wsgg.utils.errors import UserError

cli.uses(__name__, cli.OVERRIDE, cli.OUTPUT_DIR)


def main() -> None:
    """Runs the command with its flags."""
    numbered = (pathlib.Path(f"logs/demo-{number}") for number in itertools.count(1))
    folder = pathlib.Path(cli.OUTPUT_DIR.value or next(p for p in numbered if not p.exists()))
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder}: isn't empty; give a new --output_dir")
    cli.begin(f"Running the demo in {folder}")
    from wsgg.demo import run

    run.run(folder, cli.OVERRIDE.value)


if __name__ == "__main__":
    cli.run(main)
