"""The field's metrics, on cases worked out by hand and against sgbench."""

import csv
import json

import numpy as np
import pytest

from tests import layouts, support
from wsgg.data import graph_lines
from wsgg.data.scene_graphs import BoxedTriples, TextGraph
from wsgg.metrics import grounding_accuracy, scoring
from wsgg.metrics.recall import Recall
from wsgg.sources import own
from wsgg.utils.errors import UserError

A, B, C = [0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1], [0, 0.5, 0.5, 1]


def line(image_id, *triples, **fields):
    """Each triple is of a man on one box and a horse on another."""
    objects, relations = [], []
    for first, predicate, second in triples:
        ends = {"name": "Man", "box": first}, {"name": "horse", "box": second}
        objects += [each for each in ends if each not in objects]
        subject, object_ = map(objects.index, ends)
        relations.append({"subject": subject, "predicate": predicate, "object": object_})
    return {"id": image_id, "objects": objects, "relations": relations} | fields


def score(predictions, annotations, in_pixels=False):
    found, true = (
        [graph_lines.check(each, "here") for each in side] for side in (predictions, annotations)
    )
    truths = {image.key: image for image in own.images(true)}
    matches = scoring.match([(each, "here") for each in predictions], truths)
    return scoring.score(found, truths, matches, scoring.Protocol(in_pixels))


def printed(*flags):
    return {" ".join(row.split()) for row in support.run("score", *flags).splitlines()}


ANNOTATIONS = [
    line(1, (A, "on", B), (A, "near", B), (B, "on", C)),
    line(2, (A, "on", B)),
    line(3, (A, "near", C)),
    line(4),
]
PREDICTIONS = [
    line(1, (A, "on", B), (A, "near", B)),
    line("2", *[(B, f"other {n}", A) for n in range(20)], (A, "on", B)),
    line(9),
]


def test_every_protocol_by_hand():
    recall, _, counts = score(PREDICTIONS, ANNOTATIONS)
    assert (counts["missing"], counts["extra"]) == (2, 1)
    metrics = recall.all_protocols(seen={("man", "on", "horse")})
    expected = {
        "n_example": 4,
        "recall@20": 2 / 5,
        "recall@50": 3 / 5,
        "per_image_recall@20": (2 / 3 + 0 + 0) / 3,
        "per_image_recall@50": (2 / 3 + 1 + 0) / 3,
        # Image 1's "near" is its pair's second predicate. Image 2's "on" moves up to second place.
        "constrained_recall@20": 2 / 5,
        "constrained_per_image_recall@20": (1 / 3 + 1 + 0) / 3,
        "mean_recall@50": (2 / 3 + 1 / 2) / 2,
        "per_image_mean_recall@50": ((1 / 2 + 1) / 2 + (1 + 0) / 2) / 2,
        "constrained_per_image_mean_recall@100": ((1 / 2 + 1) / 2 + 0) / 2,
        "n_zero_shot": 2,
        "zero_shot_recall@50": 1 / 2,
        "per_image_zero_shot_recall@50": 1 / 2,
        "constrained_zero_shot_recall@50": 0,
        "recall_ceiling": 3 / 5,
        "per_image_recall_ceiling": (2 / 3 + 1 + 0) / 3,
    }
    assert {name: metrics[f"scene_graph_{name}"] for name in expected} == pytest.approx(expected)
    rows = [(*row[:2], row.recalls["per_image_recall@50"]) for row in recall.per_predicate()]
    assert rows == [("on", 3, 0.75), ("near", 2, 0.5)]


def test_scores_rank_relations_and_pixels_can_tip_an_overlap():
    shuffled = line(1, (A, "near", B), (A, "on", B))
    for relation, value in zip(shuffled["relations"], (0.1, 0.2), strict=True):
        relation["score"] = value
    assert (
        score([shuffled], [line(1, (A, "on", B))]).recall.all_protocols()[
            "scene_graph_constrained_recall@20"
        ]
        == 1
    )
    # 4 of 10 pixels wide, or 5 of 11; 4.6 of 10, or 5.6 of 11.
    for width, in_pixels, hit in (0.4, True, 0), (0.46, True, 1), (0.46, False, 0):
        true = line(1, ([0, 0, 1, 1], "on", B), width=10, height=10)
        recall = score([line(1, ([0, 0, 1, width], "on", B))], [true], in_pixels).recall
        assert recall.result()["scene_graph_recall@50"] == hit


def test_the_constraint_tells_objects_apart_that_share_a_box():
    true = line(1, (A, "on", B), (A, "near", B))
    true["objects"].append({"name": "hat", "box": A})
    true["relations"][1]["subject"] = 2
    assert score([true], [true]).recall.all_protocols()["scene_graph_constrained_recall@20"] == 1


def test_a_list_with_too_few_pairs_is_reported():
    crowded = line(1, *[(A, f"word {n}", B) for n in range(100)])
    assert score([crowded], ANNOTATIONS).counts["cut short"] == 1
    crowded["relations"].append({"subject": 1, "predicate": "on", "object": 0})
    assert not score([crowded], ANNOTATIONS).counts["cut short"]  # It has every pair.


def test_a_prediction_finds_its_image_by_the_rule_for_names():
    hit, miss = (A, "on", B), (B, "on", A)
    true = [line("p0", hit), line(1, hit, file="P1.JPG"), line(7, hit), line(8, hit, file="a.jpg")]
    files = {"p0.jpg": hit, "new/p1.jpg": hit, "VG_100K/7.jpg": hit, "VG_100K_2/7.jpg": hit}
    files |= {"old/a.jpg": miss, "a.jpg": hit}
    recall, _, counts = score([line(name, files[name], file=name) for name in files], true)
    assert (recall.result()["scene_graph_recall@50"], counts["extra"]) == (1, 2)


def test_a_line_without_a_split_is_for_training():
    path = support.FAULTS / "zeroshot.jsonl"
    assert "Zero-shot triples: 0" in printed(f"--predictions={path}", f"--annotations={path}")


def test_vg_sgg_h5_gets_scene_graph_benchmarks_figures(tmp_path):
    """Recorded from its own data set class and evaluators, at commit 6f75881, on these files."""
    layouts.write_benchmark(tmp_path)
    rows = printed(f"--predictions={tmp_path}/found.jsonl", f"--annotations={tmp_path}/VG-SGG.h5")
    assert rows >= {
        *("R 29.75 45.81 55.86", "ng-R 30.87 47.16 76.30"),
        *("mR 22.98 34.82 43.11", "ng-mR 23.88 37.06 61.68"),
        *("zR 33.31 49.04 56.69", "ng-zR 34.13 53.31 76.04"),
    }


def test_recall_and_mean_recall_agree_with_sgbench():
    """They agree where no annotation repeats and no box overlaps two annotated ones."""
    sgbench = pytest.importorskip("sgbench")
    rng, recall = np.random.default_rng(0), Recall()
    theirs = {(k, mean): [] for k in (20, 50, 100) for mean in (False, True)}
    triples = np.array([(s, o, p) for s, o, p in np.ndindex(6, 6, 5) if s != o])
    boxes = np.array([[n / 6, 0.1, (n + 0.7) / 6, 0.9] for n in range(6)])
    for _ in range(40):
        labels = rng.integers(3, size=6)
        found = boxes + rng.normal(0, 0.02, boxes.shape)
        named = np.where(rng.random(6) < 0.8, labels, 3)
        true, guessed = (
            rng.permutation(triples)[: rng.integers(1, 9)],
            rng.permutation(triples)[:120],
        )
        matched = sgbench.remap_triplets(
            sgbench.match_instances(boxes, labels, found, named), guessed
        )
        for (k, mean), values in theirs.items():
            values.append(sgbench.recall(k, mean, true, matched, 5))
        recall.add(
            *(
                BoxedTriples(
                    [(f"{names[s]}", f"{p}", f"{names[o]}") for s, o, p in rows],
                    at[rows[:, 0]],
                    at[rows[:, 1]],
                )
                for rows, names, at in [(true, labels, boxes), (guessed, named, found)]
            )
        )
    ours = recall.all_protocols()
    for (k, mean), values in theirs.items():
        name = f"scene_graph_per_image_{'mean_' * mean}recall@{k}"
        assert 0 < ours[name] == pytest.approx(np.nanmean(values, axis=0).mean())


def test_grounding_accuracy():
    graph = TextGraph(["man:old", "man", "horse", "sky"], [(0, "on", 2), (1, "on", 2)])
    annotations = BoxedTriples([("Man", "on", "horse")] * 2, np.array([A, B]), np.array([C, C]))
    for edges, right in (graph.edges, 1 / 3), (graph.edges[:1], 2 / 2):
        accuracy = grounding_accuracy.GroundingAccuracy()
        true = grounding_accuracy.node_boxes(graph._replace(edges=edges), annotations)
        accuracy.add(true, [B, None, C, A])
        assert accuracy.result()["grounding_accuracy"] == right

    true = line(1, (A, "on", B), text_graphs=[{"node_boxes": [A, None]}, {"node_boxes": [B]}])
    found = line(1, text_graphs=[{"node_boxes": [A, A]}, {"node_boxes": [C]}])
    assert score([found], [true]).grounding == {"grounding_accuracy": 0.5, "grounding_n_node": 2}


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([line(1), line("1")], "repeats the id"),
        ([line(8)], "no prediction has an annotated image's id"),
        ([line(1, (None, "on", B))], "objects need boxes"),
    ],
)
def test_bad_predictions(predictions, message):
    with pytest.raises(UserError, match=message):
        score(predictions, ANNOTATIONS)


def test_the_command(tmp_path):
    lines = [line(0, (A, "on", B), split="train"), line(5, (A, "=1+1", B), split="test")]
    layouts.write_lines(
        tmp_path / "true", lines + [each | {"split": "val"} for each in ANNOTATIONS]
    )
    layouts.write_lines(tmp_path / "found", [*PREDICTIONS, line(5)])
    flags = f"--predictions={tmp_path}/found", f"--annotations={tmp_path}/true"
    assert "test and val; choose with --split" in support.refused("score", *flags)
    rows = printed(*flags, "--split=val")
    assert "recall, pooled 40.00 60.00 60.00 40.00 40.00 40.00" in rows
    assert "zero-shot recall, pooled 50.00 50.00 50.00 0.00 0.00 0.00" in rows
    assert "2 have no prediction, and count as zero" in rows

    support.run("score", *flags, "--split=test", f"--output={tmp_path}/result.csv")
    (result,) = csv.DictReader((tmp_path / "result.csv").read_text().splitlines())
    assert json.loads(result["metrics/scene_graph_n_example"]) == 1
    assert (tmp_path / "result.predicates.csv").read_text().splitlines()[1].startswith("'=1+1,1,")
