"""`wsgg COMMAND ...` is `python -m wsgg.COMMAND ...`. Alone, it lists the commands."""

import difflib
import runpy
import sys

COMMANDS = {
    "predict": "Scene graphs of photos, as a file, as pictures or as a page",
    "search": "The photos whose graphs fit a sentence",
    "ground": "Where the things of a sentence are in a photo",
    "convert": "Graphs as CSV, Parquet, COCO, GraphML or DOT",
    "prepare": "Photos and captions to a folder that trains",
    "train": "Train, validate or test a model",
    "export": "A model as a SavedModel",
    "score": "The recall of any system's graphs",
    "extract": "Photos' features, to keep for other commands",
    "parse": "Captions to graphs without boxes",
    "refine": "Correct graphs with GLAT",
    "results": "The paper's table, from its experiments' test jobs",
    "import_checkpoint": "A checkpoint of the original as a model folder",
    "demo": "Train, test, export and draw on a synthetic world",
}


def main() -> None:
    """Runs the command that the first argument names."""
    name = sys.argv.pop(1) if len(sys.argv) > 1 else "help"
    if name in COMMANDS:
        runpy.run_module(f"wsgg.{name}", run_name="__main__", alter_sys=True)
    elif name in ("help", "--help", "-h"):
        print("Usage: wsgg COMMAND [--flag=value ...]. `wsgg COMMAND --help` lists its flags.\n")
        print("\n".join(f"  {each:19}{purpose}" for each, purpose in COMMANDS.items()))
    else:
        near = "".join(f"; try {each}" for each in difflib.get_close_matches(name, COMMANDS, 1))
        sys.exit(f"error: there is no command {name!r}{near}. `wsgg` lists them")


if __name__ == "__main__":
    main()
