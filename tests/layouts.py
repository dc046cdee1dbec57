"""Small synthetic files in the layouts of the public data sets."""

import json
import pickle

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


def write_downloads(folder):
    """All that the paper's six data sets are made from."""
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
        values = (
            (ids, np.arange(15), np.arange(15, 20)),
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
