"""Recall as tables, each figure with its protocol."""

import csv
import io
import pathlib
from collections.abc import Mapping, Sequence

from wsgg.metrics.recall import CUTOFFS, PredicateRecall
from wsgg.utils import files
from wsgg.utils.text import as_cell

_KINDS = {"recall": "", "mean recall": "mean_", "zero-shot recall": "zero_shot_"}
_AVERAGES = {"per image": "per_image_", "pooled": ""}


def table(metrics: Mapping[str, float], protocol: str, boxes: str = "proposals") -> str:
    """The figures of `Recall.all_protocols` as text, headed by how boxes were compared."""
    lines = [
        f"In percent; {protocol}",
        f"{'':28}{'any predicates':>21}{'graph constraint':>21}",
        f"{'':28}" + "".join(f"{f'@{k}':>7}" for k in CUTOFFS) * 2,
    ]
    for title, kind in _KINDS.items():
        for average, prefix in _AVERAGES.items():
            names = [
                f"scene_graph_{constraint}{prefix}{kind}recall@{k}"
                for constraint in ("", "constrained_")
                for k in CUTOFFS
            ]
            if names[0] in metrics:
                figures = "".join(f"{100 * metrics[name]:7.2f}" for name in names)
                lines.append(f"{f'{title}, {average}':28}{figures}")
    if "scene_graph_n_zero_shot" in metrics:
        lines.append(f"Zero-shot triples: {metrics['scene_graph_n_zero_shot']:.0f}")
    if "scene_graph_recall_ceiling" in metrics:
        both = (
            f"{100 * metrics[f'scene_graph_{prefix}recall_ceiling']:.2f} {average}"
            for average, prefix in _AVERAGES.items()
        )
        lines.append(f"The most that the {boxes} allow: {', '.join(both)}")
    if "grounding_accuracy" in metrics:
        count = metrics["grounding_n_node"]
        lines.append(
            f"Grounding accuracy: {100 * metrics['grounding_accuracy']:.2f}, {count:.0f} nodes"
        )
    return "\n".join(lines)


def benchmark_table(metrics: Mapping[str, float]) -> str:
    """Those of the figures that Scene-Graph-Benchmark prints, by its names."""
    lines = [f"{'Scene-Graph-Benchmark':28}" + "".join(f"{f'@{k}':>7}" for k in CUTOFFS)]
    for name, kind in ("R", ""), ("mR", "mean_"), ("zR", "zero_shot_"):
        for title, constraint in (name, "constrained_"), (f"ng-{name}", ""):
            keys = [f"scene_graph_{constraint}per_image_{kind}recall@{k}" for k in CUTOFFS]
            if keys[0] in metrics:
                lines.append(f"{title:28}" + "".join(f"{100 * metrics[key]:7.2f}" for key in keys))
    return "\n".join(lines)


def comparison(systems: Mapping[str, Mapping[str, float]]) -> str:
    """A table of several systems' per-image recall and mean recall, a row each."""
    titles = {"": "R", "mean_": "mR"}
    columns = [(c, m, k) for c in ("", "constrained_") for m in titles for k in (50, 100)]
    lines = [
        f"{'per image':28}{'any predicates':>32}{'graph constraint':>32}",
        f"{'':28}" + "".join(f"{f'{titles[m]}@{k}':>8}" for _, m, k in columns),
    ]
    for name, metrics in systems.items():
        values = (metrics[f"scene_graph_{c}per_image_{m}recall@{k}"] for c, m, k in columns)
        lines.append(f"{name:28}" + "".join(f"{100 * value:8.2f}" for value in values))
    return "\n".join(lines)


def predicates_table(rows: Sequence[PredicateRecall], most: int = 50) -> str:
    """The recall of the `most` frequent predicates, as text."""
    lines = [
        f"{'per image, any predicates':28}{'count':>7}" + "".join(f"{f'@{k}':>7}" for k in CUTOFFS)
    ]
    for predicate, count, recalls in rows[:most]:
        figures = "".join(f"{100 * recalls[f'per_image_recall@{k}']:7.2f}" for k in CUTOFFS)
        lines.append(f"{repr(predicate)[1:-1]:28}{count:7}{figures}")
    if len(rows) > most:
        lines.append(f"and {len(rows) - most} rarer predicates")
    return "\n".join(lines)


def write(path: pathlib.Path, metrics: Mapping[str, float], predicates: str) -> None:
    """Writes the original's CSV, a row of names and one of values, and `predicates` beside it."""
    names = sorted(metrics)
    values = (f"{metrics[name]:.4f}" for name in names)
    files.write_text(path, f"{','.join(names)}\n{','.join(values)}\n")
    if predicates:
        files.write_text(predicates_path(path), predicates)


def predicates_path(path: pathlib.Path) -> pathlib.Path:
    """Where the recall per predicate goes, beside the main CSV."""
    return path.with_suffix(".predicates.csv")


def predicates_csv(rows: Sequence[PredicateRecall]) -> str:
    """The text of a CSV with each predicate's count and recalls."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["predicate", "count", *(rows[0].recalls if rows else ())])
    for predicate, count, recalls in rows:
        writer.writerow(
            [as_cell(predicate), count, *(f"{value:.4f}" for value in recalls.values())]
        )
    return text.getvalue()
