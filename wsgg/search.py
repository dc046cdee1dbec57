"""Lists the photos whose graphs best fit a sentence, with the boxes that fit.

python -m wsgg.search --graphs=graphs.jsonl --query="dog catching a frisbee" [--top=10]
    [--output=found.jsonl] [--report=found.html --images=PHOTOS]
"""

import pathlib
import sys
import types
from collections.abc import Sequence

from wsgg.converting import writers
from wsgg.data import graph_lines, photo_files
from wsgg.data.predicted import Result
from wsgg.data.scene_graphs import TextGraph, split_node
from wsgg.searching import api, index
from wsgg.searching.searcher import Hit, Searcher
from wsgg.utils import boxes, cli, files, remote, runtime
from wsgg.utils.text import as_printable

cli.uses(__name__, cli.GRAPHS, cli.QUERY, cli.TOP, cli.SPACY_MODEL)
cli.uses(__name__, cli.OUTPUT, cli.REPORT, cli.IMAGES)


def _said(things: Sequence[str], edges: Sequence[tuple[int, str, int]]) -> str:
    related = {end for s, _, o in edges for end in (s, o)}
    parts = [f"{things[s]} {predicate} {things[o]}" for s, predicate, o in edges]
    return "; ".join([*parts, *(each for n, each in enumerate(things) if n not in related)])


def _asked(graph: TextGraph) -> str:
    return _said(
        [" ".join([*more, name]) for name, more in map(split_node, graph.nodes)], graph.edges
    )


def _found(hit: Hit) -> str:
    things, size = [], (hit.image.get("width"), hit.image.get("height"))
    for each in hit.objects:
        place = [boxes.to_text(each["box"], *size)] if "box" in each else []
        things.append(" ".join([*each.get("attributes", ()), each["name"], *place]))
    edges = [(each["subject"], each["predicate"], each["object"]) for each in hit.relations]
    return f"{hit.score:.3f}  {hit.image.get('file') or hit.id}  {_said(things, edges)}"


def _write_report(hits: list[Hit], path: pathlib.Path) -> None:
    from wsgg.visualize.report import Report

    photos = photo_files.find(pathlib.Path(cli.IMAGES.value)) if cli.IMAGES.value else {}
    if not photos:
        print("The report has only boxes; --images gives it the photos")
    report, names = Report(f"Search: {cli.QUERY.value}"), photo_files.names_of(photos)
    for hit in hits:
        graph = graph_lines.check(hit.to_json(), "")
        photo = photos.get(names.find(graph.key.name, str(hit.id)) or "")
        report.add_graph(Result(hit.image, graph.boxed_triples(), photo=photo), graph.fields)
    report.write(path)


def main() -> None:
    """Runs the command with its flags."""
    path, query = pathlib.Path(cli.required(cli.GRAPHS)), cli.required(cli.QUERY)
    output, page = (remote.as_path(f.value) if f.value else None for f in (cli.OUTPUT, cli.REPORT))
    files.check_outputs([output, page], [path])
    cli.begin(f"Searching {path}")
    runtime.without_pytorch()
    searcher = Searcher(index.of_file(path))
    asked = searcher.read(query, cli.SPACY_MODEL.value)
    hits = searcher.find(asked, 10 if cli.TOP.value is None else cli.TOP.value)
    print(as_printable(f"{len(hits) or 'No'} photos for: {_asked(asked)}"))
    for hit in hits:
        print(as_printable(_found(hit)))
    if output:
        with writers.writing(output) as add:
            for hit in hits:
                add(hit.to_json())
    if page:
        _write_report(hits, page)


class _AlsoTheFunction(types.ModuleType):
    """Importing this module gives it the place of the function `wsgg.search`."""

    __call__ = staticmethod(api.search)


sys.modules[__name__].__class__ = _AlsoTheFunction

if __name__ == "__main__":
    cli.run(main)
