"""Prints your test results for the paper's experiments beside the published ones.

python -m wsgg.results [--logs_dir=logs]
"""

import csv
import pathlib

from absl import flags

from wsgg.utils import cli, files
from wsgg.utils.errors import UserError

_LOGS_DIR = flags.DEFINE_string(
    "logs_dir", "logs", "Holds a model folder for each experiment, named as its config is."
)
VARIANTS = ("basic", "phrasal", "iterative", "sequential")
# Ye and Kovashka, CVPR 2021: per-image R@50 and R@100 in percent, for each variant.
PUBLISHED = {
    "vg_gt_graph_zareian": [(2.20, 2.88), (2.77, 3.62), (3.26, 4.15), (4.92, 5.84)],
    "vg_gt_graph_xu": [(3.82, 4.96), (4.04, 5.21), (6.06, 7.60), (7.30, 8.73)],
    "vg_cap_graph_zareian": [(0.81, 0.91), (0.90, 1.04), (1.11, 1.32), (1.83, 1.94)],
    "vg_cap_graph_xu": [(0.99, 1.09), (1.39, 1.69), (1.79, 2.22), (3.85, 4.04)],
    "coco_cap_graph_zareian": [(1.20, 1.51), (1.17, 1.47), (1.41, 1.75), (1.95, 2.23)],
    "coco_cap_graph_xu": [(2.09, 2.63), (1.65, 2.16), (2.41, 3.02), (3.28, 3.69)],
}


def measured(folder: pathlib.Path) -> str:
    """A model folder's per-image R@50 and R@100 as text, or that it has no test result."""
    path = folder / "testing_result_file.csv"
    if not path.exists():
        return "not tested" if folder.exists() else "-"
    try:
        (row,) = csv.DictReader(files.read_lines(path, "test result"))
        r50, r100 = (float(row[f"metrics/scene_graph_per_image_recall@{k}"]) for k in (50, 100))
        images = float(row["metrics/scene_graph_n_example"])
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path}: isn't a result of --job=test") from error
    return f"{100 * r50:.2f} / {100 * r100:.2f} on {images:.0f} images"


def main() -> None:
    """Prints a row for each of the 24 experiments."""
    logs = pathlib.Path(_LOGS_DIR.value)
    if _LOGS_DIR.present and not logs.is_dir():
        raise UserError(f"{logs}: isn't a folder")
    print(f"{'per-image R@50 / R@100, %':36}{'published':15}yours")
    for dataset, rows in PUBLISHED.items():
        for variant, (r50, r100) in zip(VARIANTS, rows, strict=True):
            name = f"{dataset}_{variant}"
            print(f"{name:36}{r50:.2f} / {r100:.2f}    {measured(logs / name)}")


if __name__ == "__main__":
    cli.run(main)
