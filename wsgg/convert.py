"""Writes any graphs that wsgg reads in another format, which the output's name chooses.

python -m wsgg.convert --graphs=graphs.jsonl --output=triples.csv

.jsonl is scene graph JSON Lines, .csv and .parquet have a row for each triple, .json is COCO's
detection JSON with relations, and .graphml and .dot are for Gephi, NetworkX and Graphviz.
"""

import pathlib

from wsgg.converting import writers
from wsgg.data import photo_files
from wsgg.sources import formats
from wsgg.utils import cli, files, progress, remote
from wsgg.utils.errors import UserError

cli.uses(__name__, cli.GRAPHS, cli.OUTPUT, cli.IMAGES)


def main() -> None:
    """Runs the command with its flags. --images gives the sizes that the graphs lack."""
    path, output = cli.required(cli.GRAPHS), remote.as_path(cli.required(cli.OUTPUT))
    if not (writer := writers.BY_SUFFIX.get(output.suffix.lower())):
        raise UserError(f"{output}: must end in one of {', '.join(writers.BY_SUFFIX)}")
    files.check_outputs([output], [path])
    cli.begin(f"Converting {path}")
    photos = photo_files.find(pathlib.Path(cli.IMAGES.value)) if cli.IMAGES.value else {}
    names, count = photo_files.names_of(photos), 0
    with writer(output) as add:
        for graph in progress.counted(
            formats.graphs(path, formats.Hints(photos=photos)), unit="graphs"
        ):
            if not graph.fields.get("width") and (name := names.find(graph.key.name, graph.where)):
                width, height = photo_files.frame(photos[name]).upright_size
                graph.fields.update(file=name, width=width, height=height)
            add(graph.fields)
            count += 1
        if not count:
            raise UserError(f"{path}: holds no graphs")
    print(f"Wrote {count} graphs to {output}")


if __name__ == "__main__":
    cli.run(main)
