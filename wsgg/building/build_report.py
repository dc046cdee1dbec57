"""What a build kept and dropped, and why."""

import collections
from collections.abc import Iterable, Iterator, Mapping

from wsgg import config
from wsgg.building.tally import Tally
from wsgg.building.vocabularies import WrittenWords
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.sources.image import Dropped
from wsgg.utils import limits


def dropped(entries: Iterable[Dropped]) -> Iterator[str]:
    """A line for each reason to drop an entry, with its count, the commonest first."""
    counts: collections.Counter[str] = collections.Counter()
    firsts: dict[str, str] = {}
    for where, reason in entries:
        counts[reason] += 1
        firsts.setdefault(reason, where)
    for reason, count in counts.most_common():
        yield f"Dropped {count}: {reason} (the first is {firsts[reason]})"


def kept(
    tallies: Mapping[str, Tally], words: WrittenWords, pipeline: Pipeline, set_aside: int
) -> Iterator[str]:
    """Lines on each split, on the vocabularies and on the config."""
    closed = set(words.closed)
    for split, tally in tallies.items():
        totals = tally.totals
        line = f"Kept for {split}: {totals['images']} images"
        if split == "val" and set_aside:
            line += " (set aside from training)"
        line += f", {totals['graphs']} text graphs ({totals['related']} with a relation)"
        if triples := tally.triples.total():
            covered = sum(count for key, count in tally.triples.items() if closed.issuperset(key))
            line += f", {triples} boxed triples ({covered / triples:.0%} in the predicted words)"
        yield line
        if tally.proposals[0]:
            yield f"  {tally.proposals[0]} have no proposals, so nothing can be found in them"
        if totals["boxed"]:
            yield f"  {totals['boxed']} have boxes to learn from"
        if totals["foreign"]:
            yield f"  {totals['foreign']} captions aren't English, and teach nothing"
        if totals["long"]:
            yield f"  {totals['long']} captions were cut at {limits.CAPTION} characters"
    if "val" in tallies and not tallies["val"].triples:
        yield "No validation image has boxed triples, so its captions will choose the checkpoint"
    if "val" in tallies and "test" not in tallies:
        yield "There is no test split: --job=test reads the validation images"

    options = config.model_options(pipeline).preprocess_options
    yield (
        f"Words: {len(words.training)} for training (with a count of {options.minimum_frequency} "
        f"or more), {len(closed)} to predict"
    )
    if missing := words.without_vector:
        yield f"Left out {len(missing)} words with no vector, such as {', '.join(missing[:5])}"
    reader = config.reader(pipeline, "train_reader")
    yield (
        f"Config: up to {reader.max_n_proposal} proposals of {reader.feature_dimensions} numbers, "
        f"{pipeline.train_config.max_steps} steps of {reader.batch_size} images"
    )
