"""Small synthetic files in the layouts of the public data sets."""

import collections
import json
import pickle

import h5py
import numpy as np

from tests import support

WORDS = ["man", "horse", "hat", "dog", "on", "near", "riding", "red", "wearing"]
# Triples with boxes as x1, y1, x2, y2. The first two men are one node, and the third another.
TRIPLES = [
    ((1, [0.1, 0.2, 0.5, 0.6]), 1, (2, [0.0, 0.5, 1.0, 1.0])),
    ((1, [0.1, 0.2, 0.5, 0.7]), 2, (1, [0.6, 0.1, 0.9, 0.4])),
]
GENOME_IDS = list(range(101, 121))  # the last five are for testing
EMPTY_ID, FEATURELESS_ID = 103, 104
COCO_IDS = [101, 102, 7, 8, 9]  # 9 is in Visual Genome's test split, and 8 in its training split


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def write_features(path, seed=0, count=3, width=8, **arrays):
    rng = np.random.default_rng(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    boxes, features = support.random_boxes(rng, count), rng.normal(size=(count, width))
    arrays = {"num_proposals": count, "proposals": boxes, "proposal_features": features} | arrays
    np.savez(path, **arrays)
    return arrays


def write_vectors(path, width=4, words=WORDS):
    rows = np.random.default_rng(0).normal(size=(len(words), width)).round(3)
    lines = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, rows, strict=True))
    path.write_text("".join(lines))
    return rows


def write_downloads(folder, unannotated=0):
    """All that the paper's six data sets are made from.

    With 2,000 `unannotated` training ids too, the paper's 1,000 validation images can be set aside
    and leave some annotated ones on both sides.
    """
    ids = np.array(GENOME_IDS)
    triples = [
        {
            "subject_type": np.int64(s),
            "predicate_type": np.int64(p),
            "object_type": np.int64(o),
            "subject_box": np.array(s_box, np.float32),
            "object_box": np.array(o_box, np.float32),
        }
        for (s, s_box), p, (o, o_box) in TRIPLES
    ]
    graphs = {
        "img_ids": ids,
        "entity_label": [np.array([] if n == EMPTY_ID else [1, 2, 1]) for n in ids],
        "pred_label": [np.array([] if n == EMPTY_ID else [1, 2]) for n in ids],
        "triples": np.array([[] if n == EMPTY_ID else triples for n in ids], object),
    }
    for key, split, names in [
        (str, "hanwang", ["split", "sg", "class_embs"]),
        (int, "stanford", ["split_stanford", "sg_stanford_with_duplicates", "word_emb_stanford_2"]),
    ]:
        meta = {
            "idx_to_label": {key(1): "Man", key(2): "horse", key(3): "dog"},
            "idx_to_predicate": {key(1): "on", key(2): "near"},
        }
        every = np.concatenate([ids, 1000 + np.arange(unannotated)])
        test = np.arange(15, 20)
        values = (
            (every, np.delete(np.arange(len(every)), test), test),
            graphs,
            (meta, np.ones((4, 3)), np.ones(3)),
        )
        (folder / "metadata/VG" / split).mkdir(parents=True)
        for name, value in zip(names, values, strict=True):
            (folder / "metadata/VG" / split / f"{name}.pkl").write_bytes(pickle.dumps(value, 3))

    for n in set(GENOME_IDS) - {FEATURELESS_ID}:
        write_features(folder / f"vg_frcnn_proposals/{n % 10}/{n}.npz", n, 22, 1536)
    for n in COCO_IDS:
        write_features(folder / f"coco_frcnn_proposals/{n % 10}/{n:012d}.npz", n + 500, 22, 1536)
    coco_ids = {120: 9, 101: 8}
    sizes = [
        {"image_id": n, "width": 8, "height": 6, "coco_id": coco_ids.get(n)} for n in GENOME_IDS
    ]
    write_json(folder / "image_data.json", sizes)
    captions = ["A man riding a red horse", "the dog is near a hat", "a dog on a hat"]
    regions = [{"id": n, "regions": [{"phrase": text} for text in captions]} for n in GENOME_IDS]
    write_json(folder / "region_descriptions.json", regions)
    write_json(
        folder / "annotations/captions_train2017.json",
        {
            "info": {},
            "images": [{"id": n, "file_name": f"{n:012d}.jpg"} for n in COCO_IDS],
            "annotations": [{"image_id": n, "caption": c} for c in captions * 2 for n in COCO_IDS],
        },
    )
    write_vectors(folder / "glove.6B.300d.txt", 300)


def write_benchmark(folder, images=120):
    """VG-SGG.h5 with its two JSON files, and found.jsonl: every predicate of every pair, scored.

    It has repeated triples, objects that share a box or are in no relation, boxes of a few pixels,
    images without relations or predictions, and a predicate without annotations.
    """
    rng, columns = np.random.default_rng(0), collections.defaultdict(list)
    sizes, lines = [], []
    for row in range(images):
        size = rng.permutation([rng.integers(30, 60), rng.integers(60, 90)])
        count = rng.integers(9, 13)
        scaled = size * 1024 // size.max()
        extents = (rng.uniform(0.03, 0.5, (count, 2)) * scaled).astype(int)
        centres = extents // 2 + (rng.random((count, 2)) * (scaled - extents)).astype(int)
        extents[1], centres[1] = extents[0], centres[0]
        labels = rng.integers(1, 4, count)
        pairs = [rng.choice(count - 2, 2, replace=False) for _ in range(rng.integers(7))]
        kinds = rng.integers(1, 5, len(pairs)).tolist()
        pairs, kinds = pairs + pairs[:1], kinds + kinds[:1]
        first_box, first = len(columns["labels"]), len(columns["predicates"])
        for key, values in {
            "split": [2 * (row >= 12)],
            "img_to_first_box": [first_box],
            "img_to_last_box": [first_box + count - 1],
            "img_to_first_rel": [first if pairs else -1],
            "img_to_last_rel": [first + len(pairs) - 1 if pairs else -1],
            "labels": labels[:, None],
            "boxes_1024": np.hstack([centres, extents]),
            "relationships": [pair + first_box for pair in pairs],
            "predicates": [[kind] for kind in kinds],
        }.items():
            columns[key].extend(values)
        sizes.append({"image_id": 1500 + row, "width": int(size[0]), "height": int(size[1])})

        moved = centres + rng.normal(0, 0.13, (count, 2)) * extents
        corners = np.hstack([moved - extents / 2, moved + extents / 2]) / np.tile(scaled, 2)
        scores = rng.random((count, count, 5)) ** 4
        for (subject, object_), kind in zip(pairs, kinds, strict=True):
            scores[subject, object_, kind - 1] = rng.uniform(0.3, 1.1)
        boxes = corners[:, [1, 0, 3, 2]].clip(0, 1).tolist()
        objects = [{"name": WORDS[n - 1], "box": box} for n, box in zip(labels, boxes, strict=True)]
        relations = [
            {"subject": s, "predicate": WORDS[4 + kind], "object": o, "score": scores[s, o, kind]}
            for s, o, kind in np.ndindex(scores.shape)
            if s != o and row % 25
        ]
        name = f"VG_100K/{1500 + row}.jpg"
        lines.append({"id": name, "file": name, "objects": objects, "relations": relations})

    with h5py.File(folder / "VG-SGG.h5", "w") as file:
        file.update({key: np.array(values, np.int32) for key, values in columns.items()})
    classes = {"idx_to_label": WORDS[:3], "idx_to_predicate": WORDS[4:]}
    write_json(folder / "VG-SGG-dicts.json", {k: dict(enumerate(v, 1)) for k, v in classes.items()})
    write_json(folder / "image_data.json", sizes)
    write_lines(folder / "found.jsonl", lines)
