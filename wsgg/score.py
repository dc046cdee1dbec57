"""Prints the recall of any system's scene graphs, in each protocol.

python -m wsgg.score --predictions=graphs.jsonl --annotations=truth.jsonl
python -m wsgg.score --predictions=graphs.jsonl --annotations=VG-SGG.h5
python -m wsgg.score --predictions=graphs.jsonl --annotations=captions.csv
"""

import collections
import pathlib
from collections.abc import Iterator

from absl import flags

from wsgg.data import graph_lines, photo_files
from wsgg.data.names import Key
from wsgg.metrics import caption_recall, printing, scoring, word_scoring
from wsgg.parsing.parser import Parser
from wsgg.sources import formats
from wsgg.sources.columns import Named
from wsgg.sources.image import AnnotatedImages, Image, joined
from wsgg.utils import cli, files, progress, remote
from wsgg.utils.errors import UserError

cli.uses(__name__, cli.ANNOTATIONS, cli.OUTPUT, cli.IMAGES, cli.SPACY_MODEL, *cli.COLUMNS)
_PREDICTIONS = flags.DEFINE_string(
    "predictions", None, "Scene graphs, as JSON Lines or in any other format."
)
_SPLIT = flags.DEFINE_enum(
    "split", None, graph_lines.SPLITS, "The annotations to score, if they are of several splits."
)
_TRAINING = flags.DEFINE_string(
    "training_graphs",
    None,
    "The graphs seen in training, for zero-shot recall. Default: the annotations' train split.",
)
_PIXEL_IOU = flags.DEFINE_bool(
    "pixel_iou", False, "Add a pixel to each box's sides. With VG-SGG.h5 that is always done."
)
_NOTES = {
    "missing": "have no prediction, and count as zero",
    "empty": "have no predicted relation, and are left out as Scene-Graph-Benchmark does",
    "extra": "predictions are of other images",
    "cut short": "lists end before their 100th pair of objects, so the figures under the graph "
    "constraint are only lower bounds; `predict --graph_constraint` lists 100 pairs",
}


def sources(paths: list[str]) -> list[AnnotatedImages]:
    """Opens the annotation files, with --images for the sizes of their photos."""
    photos = photo_files.find(pathlib.Path(cli.IMAGES.value)) if cli.IMAGES.value else {}
    hints = formats.Hints(Named(*cli.columns()), photos)
    return [formats.source(pathlib.Path(path), hints) for path in paths]


def images(given: list[AnnotatedImages]) -> Iterator[Image]:
    """The images of all these files, without the dropped entries."""
    every = (image for source in given for image in source.images)
    return (image for image in progress.counted(every) if isinstance(image, Image))


def chosen_split(splits: set[str], is_benchmark: bool) -> str:
    """The split to score: --split, or else the only one besides "train", or else what there is."""
    held_out = splits - {"", "train"}
    if _SPLIT.value or (is_benchmark and "test" in splits):
        return _SPLIT.value or "test"
    if len(held_out) > 1:
        raise UserError(
            f"the annotations are of {' and '.join(sorted(held_out))}; choose with --split"
        )
    return min(held_out or splits, default="")


def truths_of(annotated: list[Image], split: str) -> dict[Key, Image]:
    """The split's images by id and file, each with its rows joined."""
    parts: dict[str, list[Image]] = collections.defaultdict(list)
    for image in annotated:
        if image.split == split or (split, image.split) == ("train", ""):
            own = parts[image.key.id]
            if not image.is_part and any(not each.is_part for each in own):
                raise UserError(f"{image.where}: repeats the id")
            own.append(image)
    if not parts:
        raise UserError(f"the annotations have no {split or 'annotated'} image")
    return {image.key: image for image in map(joined, parts.values())}


def main() -> None:
    """Matches the predictions to the annotations, and prints the tables."""
    cli.required(cli.ANNOTATIONS)
    path, output = cli.required(_PREDICTIONS), cli.OUTPUT.value and remote.as_path(cli.OUTPUT.value)
    if output:
        inputs = [path, *cli.ANNOTATIONS.value, _TRAINING.value or path]
        files.check_outputs([output, printing.predicates_path(output)], inputs)
    cli.begin(f"Scoring {path}")
    given = sources(cli.ANNOTATIONS.value)
    predicates = max((len(each.predicates) for each in given if each.is_benchmark), default=0)
    protocol = scoring.Protocol(_PIXEL_IOU.value or bool(predicates), predicates)
    annotated = [
        image._replace(captions=() if image.annotations else image.captions, objects=None)
        for image in images(given)
    ]
    split = chosen_split({image.split for image in annotated}, bool(predicates))
    truths = truths_of(annotated, split)

    is_file = remote.as_path(path).is_file()  # A pipe can be read only once.
    lines = None if is_file else list(formats.unchecked_graphs(path))
    matches = scoring.match(lines or formats.unchecked_graphs(path), truths)
    predictions = (graph_lines.check(*line) for line in lines or formats.unchecked_graphs(path))
    others = (image for image in annotated if split != "train" and image.split != split)
    training = images(sources([_TRAINING.value])) if _TRAINING.value else others
    training = (image for image in training if image.split in ("", "train"))
    if not any(truth.annotations for truth in truths.values()):
        parser = Parser(cli.SPACY_MODEL.value)
        systems = word_scoring.score(predictions, truths, matches, training, parser)
        print(caption_recall.table(systems))
        if output:
            printing.write(
                output, {f"metrics/{k}": v for k, v in systems["predictions"].items()}, ""
            )
        return

    recall, grounding, counts = scoring.score(
        progress.counted(predictions), truths, matches, protocol
    )
    seen = scoring.seen_triples(training, recall)

    metrics, per_predicate = recall.all_protocols(seen) | grounding, recall.per_predicate()
    print(f"{recall.images} {split or 'annotated'} images, {recall.annotated_images} with triples")
    for kind, note in _NOTES.items():
        if counts[kind]:
            print(counts[kind], note)
    overlap = "in pixels, +1 on each side" if protocol.in_pixels else "as the original has it"
    print(printing.table(metrics, f"IoU of 0.5 on both boxes, {overlap}", "predicted boxes"))
    if predicates:
        print(f"\n{printing.benchmark_table(metrics)}")
    print(f"\n{printing.predicates_table(per_predicate)}")
    if output:
        named = {f"metrics/{name}": value for name, value in metrics.items()}
        printing.write(output, named, printing.predicates_csv(per_predicate))


if __name__ == "__main__":
    cli.run(main)
