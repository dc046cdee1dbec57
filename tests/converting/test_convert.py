import csv
import json
import shutil
import subprocess

import networkx as nx
import pandas
import pytest
from pycocotools.coco import COCO

from tests import layouts, support
from wsgg.api import SceneGraph
from wsgg.data import graph_lines
from wsgg.data.predicted import Result

ODD = '=1+1 "<b>" \\n &amp; é'
GRAPH = {
    **{"id": "-a.jpg", "width": 200, "height": 100},
    "objects": [
        {"name": "man", "box": [0.1, 0.2, 0.5, 0.6], "attributes": ["old"], "score": 0.9},
        {"name": ODD, "box": [0, 0, 1, 1]},
    ],
    "relations": [{"subject": 0, "predicate": "on", "object": 1, "score": 0.5}],
}


@pytest.fixture
def convert(tmp_path):
    layouts.write_lines(tmp_path / "in.jsonl", [GRAPH, GRAPH | {"id": 7}])

    def run(suffix, source="in.jsonl"):
        support.run("convert", f"--graphs={source}", f"--output=out.{suffix}", cwd=tmp_path)
        return tmp_path / f"out.{suffix}"

    return run


def test_tables_have_pixels_and_a_spreadsheet_gets_no_formula(convert):
    row, other = csv.DictReader(convert("csv").open(encoding="utf-8"))
    assert (row["id"], row["object"], other["id"]) == ("'-a.jpg", f"'{ODD}", "7")
    assert [float(row[f"subject_{side}"]) for side in ("xmin", "ymin", "xmax", "ymax")] == [
        *(40, 10, 120, 50)
    ]
    stored = pandas.read_parquet(convert("parquet")).iloc[0]
    assert (stored.object, stored.subject_attributes, stored.score) == (ODD, "old", 0.5)
    triples = graph_lines.check(GRAPH, "").boxed_triples()
    frame = SceneGraph(Result({"id": 0, "width": 200, "height": 100}, triples)).to_pandas()
    assert list(frame) == list(stored.keys()) and frame.subject_xmax[0] == 120


def test_pycocotools_loads_coco(convert):
    coco = COCO(str(convert("json")))
    first, second = coco.dataset["relations"]
    (man,) = coco.loadAnns(second["subject_id"])
    assert (man["bbox"], man["image_id"], first["image_id"]) == ([40, 10, 80, 40], 2, 1)
    assert coco.loadCats(man["category_id"])[0]["name"] == "man"
    assert man["attributes"] == {"words": ["old"]}
    assert coco.dataset["predicates"] == [{"id": first["predicate_id"], "name": "on"}]


def test_networkx_loads_graphml(convert):
    network = nx.read_graphml(convert("graphml"))
    (s, o, edge), _ = network.edges(data=True)
    assert (network.nodes[s]["xmax"], network.nodes[o]["label"], edge["score"]) == (0.6, ODD, 0.5)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_the_words_as_they_are(convert):
    drawn = json.loads(subprocess.check_output(["dot", "-Tjson", convert("dot")]))
    texts = [step.get("text") for each in drawn["objects"] for step in each["_ldraw_"]]
    assert {ODD, "old man", "-a.jpg"} <= set(texts) and len(drawn["edges"]) == 2


def test_another_format_converts_and_what_cant_be_written_is_refused(convert, tmp_path):
    field = support.ROOT / "tests/data/field"
    (graph,) = graph_lines.read(convert("jsonl", field / "psg.json"))
    assert graph.boxed_triples().words == [("goat", "on", "rock")]
    flags = f"--graphs={field}/open_images/annotations-vrd.csv", "--output=new.json"
    assert "give --images" in support.refused("convert", *flags, cwd=tmp_path)
    assert "must end in" in support.refused("convert", flags[0], "--output=a.xls", cwd=tmp_path)
    assert not list(tmp_path.glob("*new*"))
