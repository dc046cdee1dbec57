"""Prints the recall of any system's scene graphs, in each protocol.

python -m wsgg.score --predictions=graphs.jsonl --annotations=truth.jsonl
"""

import pathlib
from collections.abc import Iterator

from absl import flags

from wsgg import cli, files, progress
from wsgg.data import graph_lines
from wsgg.data.graph_lines import Graph
from wsgg.errors import UserError
from wsgg.evaluation import reports, scoring

cli.uses(__name__, cli.ANNOTATIONS, cli.OUTPUT)
_PREDICTIONS = flags.DEFINE_string("predictions", None, "Scene graph JSON Lines, with boxes.")
_SPLIT = flags.DEFINE_enum(
    "split", None, graph_lines.SPLITS, "The annotations to score, if they are of several splits."
)
_TRAINING = flags.DEFINE_string(
    "training_graphs",
    None,
    "JSON Lines of the triples seen in training, for zero-shot recall. "
    "Default: the annotations' train split.",
)
_PIXEL_IOU = flags.DEFINE_bool(
    "pixel_iou", False, "Add a pixel to each box's sides, as Scene-Graph-Benchmark does."
)


def annotations() -> Iterator[Graph]:
    return (graph for path in cli.ANNOTATIONS.value for graph in graph_lines.read(path))


def main() -> None:
    cli.required(cli.ANNOTATIONS)
    path, output = cli.required(_PREDICTIONS), cli.OUTPUT.value and pathlib.Path(cli.OUTPUT.value)
    if output:
        files.check_output(output, [path, *cli.ANNOTATIONS.value, _TRAINING.value or path])
    splits = {graph.split for graph in annotations()}
    candidates = splits - {"train"} or splits
    if not _SPLIT.value and len(candidates) > 1:
        names = " and ".join(sorted(name or "no split" for name in candidates))
        raise UserError(f"the annotations are of {names}; choose with --split")
    split = _SPLIT.value or "".join(candidates)

    predictions = progress.counted(graph_lines.read(path))
    chosen = (graph for graph in annotations() if graph.split == split)
    recall, grounding, missing, extra = scoring.score(predictions, chosen, _PIXEL_IOU.value)
    seen = None
    if _TRAINING.value:
        training = (g for g in graph_lines.read(_TRAINING.value) if g.split in ("", "train"))
        seen = scoring.seen_triples(training, recall)
    elif "train" in splits - {split}:
        seen = scoring.seen_triples((g for g in annotations() if g.split == "train"), recall)

    metrics, predicates = recall.all_protocols(seen) | grounding, recall.per_predicate()
    print(f"{recall.images} {split or 'annotated'} images, {recall.annotated_images} with triples")
    print(f"{missing} have no prediction, and count as zero\n" * bool(missing), end="")
    print(f"{extra} predictions are of other images\n" * bool(extra), end="")
    overlap = "in pixels, +1 on each side" if _PIXEL_IOU.value else "as the original has it"
    print(reports.table(metrics, f"IoU of 0.5 on both boxes, {overlap}", "predicted boxes"))
    print(f"\n{reports.predicates_table(predicates)}")
    if output:
        named = {f"metrics/{name}": value for name, value in metrics.items()}
        reports.write(output, named, reports.predicates_csv(predicates))


if __name__ == "__main__":
    cli.run(main)
