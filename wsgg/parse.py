"""Writes a text graph for each caption, as JSON Lines. A text file holds a caption per line.

python -m wsgg.parse --captions=FILE --output=graphs.jsonl
"""

import itertools
import json
import pathlib
from collections.abc import Iterator

from wsgg.data.scene_graphs import text_to_json
from wsgg.parsing import english
from wsgg.parsing.parser import Parser
from wsgg.sources import formats
from wsgg.sources.columns import Named
from wsgg.sources.image import Image
from wsgg.utils import cli, files, limits, progress, remote, runtime
from wsgg.utils.errors import UserError

cli.uses(__name__, cli.CAPTIONS, cli.OUTPUT, cli.PARSER, cli.SPACY_MODEL, cli.WORKERS)
cli.uses(__name__, *cli.COLUMNS)


def captions(path: pathlib.Path) -> Iterator[Image]:
    """Each caption of the file, as an image of its own. A row that is skipped is named."""
    for row in formats.each_caption(path, formats.Hints(Named(*cli.columns()))):
        if isinstance(row, Image):
            yield row
        else:
            print(f"Skipped {row.where}: {row.reason}")


def main() -> None:
    """Parses the file's captions, and prints how many have a relation."""
    path, output = (remote.as_path(cli.required(flag)) for flag in (cli.CAPTIONS, cli.OUTPUT))
    files.check_outputs([output], [path])
    cli.begin(f"Parsing {path}")
    runtime.without_pytorch()
    count = related = long = foreign = 0
    with (
        Parser(cli.SPACY_MODEL.value, cli.PARSER.value != "unmended", cli.WORKERS.value) as parser,
        files.writing(output) as file,
    ):
        parsed = parser.stream(captions(path), lambda image: image.captions)
        first = list(itertools.islice(parsed, english.SAMPLE))
        english.check([image.captions[0] for image, _ in first], [own[0] for _, own in first])
        for image, (graph,) in progress.counted(itertools.chain(first, parsed), unit="captions"):
            given = {"file": image.file, "split": image.split}
            line: dict = {"id": image.id, "caption_index": count, "captions": image.captions}
            line |= {key: value for key, value in given.items() if value} | text_to_json(graph)
            file.write(json.dumps(line) + "\n")
            count += 1
            related += bool(graph.edges)
            foreign += isinstance(graph, english.NotEnglish)
            long += len(image.captions[0]) > limits.CAPTION
        if not count:
            raise UserError(f"{path}: holds no captions")
    print(f"Wrote {count} text graphs to {output}; {related} have a relation")
    if foreign:
        print(f"{foreign} captions aren't English, and have empty graphs")
    if long:
        print(f"Of {long} long captions, only the first {limits.CAPTION} characters were parsed")


if __name__ == "__main__":
    cli.run(main)
