import pytest

from tests import layouts, support
from wsgg.data.scene_graphs import TextGraph
from wsgg.metrics import caption_recall

RIDES, WEARS, SITS = ("man", "riding", "horse"), ("man", "wearing", "hat"), ("cat", "on", "mat")


def told(*triples):
    return [TextGraph([s, f"{o}:red"], [(0, p, 1)]) for s, p, o in triples]


def test_a_hand_worked_case():
    recall = caption_recall.CaptionRecall()
    others = [((str(n), "on", "x"), 0.5) for n in range(19)]
    # Repeats take no place, so it rides at place 20, and wears at place 21.
    recall.add(told(RIDES, WEARS, RIDES), [*others, *others, (RIDES, 0.4), (WEARS, 0.1)])
    recall.add(told(SITS), [(WEARS, 0.9)])
    recall.add([TextGraph(["dog"])], [(SITS, 1)])
    # Both "riding" find their photo. "wearing" finds the other, and "on" has two equals.
    assert recall.result() == pytest.approx(
        {
            **{"caption_recall@20": 0.25, "caption_recall@50": 0.5, "caption_recall@100": 0.5},
            **{"caption_retrieval@1": 2.5 / 4, "caption_retrieval@10": 1, "caption_n_example": 2},
        }
    )


def test_the_frequency_baseline_counts_images():
    training = [told(WEARS, WEARS, WEARS, RIDES), told(RIDES)]
    assert caption_recall.commonest(training) == [RIDES, WEARS]


@support.needs_spacy
def test_score_takes_captions_in_any_inflection(tmp_path):
    rows = "a.jpg,Men ride horses near a barn,test\nb.jpg,A cat on a mat,test\nc.jpg,cat on a mat,"
    (tmp_path / "c.csv").write_text(f"image,caption,split\n{rows}")
    objects, relation = [{"name": "man"}, {"name": "horse"}], {"subject": 0, "object": 1}
    line = {"id": "a.jpg", "objects": objects, "relations": [relation | {"predicate": "rides"}]}
    layouts.write_lines(tmp_path / "p.jsonl", [line])
    out = support.run("score", "--predictions=p.jsonl", "--annotations=c.csv", cwd=tmp_path)
    rows = {row.split()[0]: row.split()[1:] for row in out.splitlines()}
    assert rows["predictions"][:4] == ["25.00", "25.00", "25.00", "75.00"]
    assert rows["frequency"][:4] == ["50.00", "50.00", "50.00", "50.00"]
