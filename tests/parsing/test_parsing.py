import json
import os
import random
import re

import pytest
import sng_parser

from tests import support
from wsgg.data.scene_graphs import TextGraph, split_node
from wsgg.parsing import language, words
from wsgg.parsing.english import NotEnglish
from wsgg.parsing.inflection import Inflections
from wsgg.parsing.mended import MendedBackend
from wsgg.parsing.parser import Parser
from wsgg.parsing.repairs import REPAIRS
from wsgg.utils import limits

pytestmark = support.needs_spacy


def facts(caption, mended=True):
    (graph,) = Parser(mended=mended).parse([caption])
    nodes = [split_node(node) for node in graph.nodes]
    found = {f"{nodes[s][0]}, {predicate}, {nodes[o][0]}" for s, predicate, o in graph.edges}
    return found | {f"{name}: {word}" for name, words in nodes for word in words}


# Each kind of fault, in two sentences.
CASES = """
three trucks are parked next to a red barn | trucks, parked next to, barn; barn: red
two boats are tied next to a dock | boats, tied next to, dock
a girl is standing in front of a bakery | girl, standing in front of, bakery
a window on the left side of a bus | window, on left side of, bus
a kitten sleeping on top of a sofa | kitten, sleeping on top of, sofa
a lizard resting on top of a stone | lizard, resting on top of, stone
donut laying on ground | donut, laying on, ground
a man in a green vest and a hat | man, wearing, vest; man, wearing, hat; vest: green
a yard of green grass | yard, has, grass; grass: green
the lamp is on the desk | lamp, on, desk
a bird is on the branch and a cat is under the tree | bird, on, branch; cat, under, tree
two foxes staring at each other while lying on a rock | foxes, lying on, rock
a woman smiles as she stands on a hill | woman, stands on, hill
a dog that lies on a rug | dog, lies on, rug
a boy watching a woman who holds a kite | boy, watching, woman; woman, holds, kite
a fork, a knife and a spoon on a napkin | fork, on, napkin; knife, on, napkin; spoon, on, napkin
a man is holding a cup and a plate | man, holding, cup; man, holding, plate
the car is red | car: red
the sky is blue and clear | sky: blue; sky: clear
a table with a vase on it | vase, on, table
a herd of sheep in a field | sheep, in, field
a photo of a dog on a bed | dog, on, bed
the tail of a zebra | zebra, has, tail
a bowl of soup | soup, in, bowl
a hat on a man's head | hat, on, head; man, has, head
a cart pulled by a horse | horse, pulling, cart
a car parked by a fence | car, parked by, fence
a man in a hat riding a horse | man, wearing, hat; man, riding, horse
the bench a man is sitting on | man, sitting on, bench
a tennis ball machine on a court | tennis ball machine, on, court
a snow-covered roof | roof: snow-covered; snow, covering, roof
the cat is not on the bed |
a street with no cars |
Under the bridge, a heron waits on a rock. | heron, under, bridge; heron, waits on, rock
Wearing a raincoat, a child jumps in a puddle. | child, wearing, raincoat; child, jumps in, puddle
Beside the fountain stand two statues. | statues, beside, fountain
In front of the house, there are three bicycles. | bicycles, in front of, house
In this image we can see a man holding a guitar. | man, holding, guitar
An aerial view of boats in a harbor | boats, in, harbor
A painting of a horse hangs above the fireplace. | painting, hangs above, fireplace
A forest of pines behind a cabin | forest, has, pines; forest, behind, cabin
A lamp stands on a desk, giving the room a homely feel. | lamp, stands on, desk
A boat lies near a pier, as if waiting for a sailor. | boat, lies near, pier
There are no people on the beach, but a towel lies on the sand. | towel, lies on, sand
The man isn't holding an umbrella; he carries a briefcase. | man, carries, briefcase
Two boys play in a yard. Behind them is a shed. | boys, play in, yard; shed, behind, boys
A tower stands on a hill. To its left is an oak. | tower, stands on, hill; oak, to left of, tower
A cat on a chair.A dog under a table,a bird in a cage | cat, on, chair; dog, under, table; \
bird, in, cage
Animals like goats in a pen | animals, in, pen; goats, in, pen
A shelf with things such as books and candles | shelf, with, books; shelf, with, candles
<b>Boy</b> with a kite &#128512; #travel @someone | boy, with, kite
DSC_0042.JPG - goat on a roof (photo by a friend) www.example.org | goat, on, roof
A \x1b[32mgoat\x1b[0m on a roof\0 | goat, on, roof
These are tulips in a vase | tulips, in, vase
The plate has pancakes | plate, has, pancakes
A baker pulling bread out of an oven | baker, pulling, bread; bread, out of, oven
The road is lined with trees, their leaves green | trees, lining, road; trees, has, leaves
Cyclists ride past bushes, their branches bare | cyclists, ride past, bushes; bushes, has, branches
Cyclists ride past bushes, their heads down | cyclists, ride past, bushes; cyclists, has, heads
A brick chimney rises, surrounded by roofs | roofs, surrounding, brick chimney
A girl wearing a blouse paired with shorts | girl, wearing, blouse; girl, wearing, shorts
A boy in a cap and contrasting socks | boy, wearing, cap; boy, wearing, socks; socks: contrasting
In his hands, a chef holds a pan | chef, holds, pan; chef, has, hands
On a woman's lap sits a cat | cat, on, lap; woman, has, lap
In a man's arms, a baby sleeps | baby, in, arms; man, has, arms
Three swans glide across a pond | swans, glide across, pond
Two men fish from a pier | men, fish from, pier
"""


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_mended_captions(case):
    caption, _, expected = case.partition("|")
    assert facts(caption) == {fact.strip() for fact in expected.split(";") if fact}


@pytest.mark.parametrize(
    ("caption", "nodes"),
    [
        ("A man feeds a horse. The horse wears a bell.", ["man", "horse", "bell"]),
        ("A boy waves. Another boy waves.", ["boy", "boy"]),
        ("A red car passes a blue car. The red car is old.", ["car:red,old", "car:blue"]),
        ("A black dog sits. The white dog runs.", ["dog:black", "dog:white"]),
        ("The scene shows a barn without doors or windows, evoking a sense of calm.", ["barn"]),
    ],
)
def test_a_thing_is_one_node_and_what_cant_be_seen_is_none(caption, nodes):
    assert Parser().parse([caption])[0].nodes == nodes


def test_a_long_description_keeps_to_what_can_be_seen():
    description = """The image captures a quiet morning at a harbor. In the foreground, a boat,
    adorned with flags, is tied to a pier. Its sail stands out against the sky, adding depth to the
    composition. A lighthouse guards the bay. On the pier, a woman with a basket feeds a gull, ready
    to board the boat. Overall, the scene evokes a feeling of peace."""
    assert facts(description) == {
        *("boat, has, flags", "boat, tied to, pier"),
        *("woman, on, pier", "woman, has, basket", "woman, feeds, gull"),
    }


@pytest.mark.parametrize("repair", REPAIRS, ids=lambda repair: repair.name)
def test_each_repair_gives_its_example_its_kind(repair, backend):
    read = words.read(backend.nlp(re.sub(r"[][]", "", repair.name) + "."))
    backend._repair(read)
    wanted = re.search(r"\[(.*?)]", repair.name)[1]
    (kind, *_) = (word.kind for word in read if word.text == wanted)
    assert {kind, repair.kind} <= words.NOUNS or kind == repair.kind


@pytest.fixture(scope="module")
def backend():
    return sng_parser.Parser(MendedBackend.__identifier__).unwrapped


def test_it_is_a_backend_of_sng_parser(backend):
    relations = backend.parse("A Dog on a mat")["relations"]
    assert relations == [{"subject": 0, "relation": "on", "object": 1}]


def test_other_languages_get_a_message_and_no_graph(tmp_path):
    foreign = ["Ein Mann reitet auf einem Pferd", "Un perro en la playa", "一只狗在草地上跑"]
    strange = ["sushi and edamame on a plate", "Kia Sorento near Machu Picchu", "qxzv", "", "42"]
    graphs = Parser().parse([*foreign, *strange])
    assert [isinstance(graph, NotEnglish) for graph in graphs] == [True] * 3 + [False] * 5
    flags = f"--captions={tmp_path}/in.txt", f"--output={tmp_path}/out.jsonl", "--workers=1"
    (tmp_path / "in.txt").write_text("\n".join([*foreign, "a cup"]))
    assert "only English captions can be parsed, and 3 of" in support.refused("parse", *flags)
    assert os.listdir(tmp_path) == ["in.txt"]
    (tmp_path / "in.txt").write_text("\n".join([*foreign, *strange]))
    assert "3 captions aren't English" in support.run("parse", *flags)


def test_unmended_is_sng_parser_as_the_original_uses_it():
    model = language.load(language.chosen(None)).path
    plain = sng_parser.Parser("spacy", model=str(model))
    captions = [case.partition(" |")[0] for case in CASES.strip().splitlines()[:30]]
    for caption, graph in zip(captions, Parser(mended=False).parse(captions), strict=True):
        expected = plain.parse(caption + ".")
        assert [split_node(node) for node in graph.nodes] == [
            (e["head"], [m["span"] for m in e["modifiers"] if m["dep"] == "amod"])
            for e in expected["entities"]
        ]
        assert graph.edges == [
            (r["subject"], r["relation"], r["object"]) for r in expected["relations"]
        ]


@pytest.mark.parametrize("mended", [True, False])
def test_no_caption_breaks_the_parser_or_the_node_format(mended):
    text = """a the his man men dog's 's it them of with and , . : - is are that while not no
    there such as left image she adding "a" # can red riding parked by on top next to front 3:4
    1,000 a,b x:y each other 狗 😀 \x00 \ud800"""
    some = text.split()
    rng = random.Random(0)
    captions = [" ".join(rng.choices(some, k=rng.randrange(12))) for _ in range(3000)]
    captions += ["", "\t", "a 3:4 screen", "cat, " * 400 + "on " + "mat, " * 400, "red " * 10**6]
    for graph in Parser(mended=mended).parse(captions):
        assert len(graph.nodes) <= limits.NODES and len(graph.edges) <= limits.EDGES
        for node in graph.nodes:
            name, attributes = split_node(node)
            assert name and "," not in name and ":" not in "".join(attributes)
        assert all(p and max(s, o) < len(graph.nodes) for s, p, o in graph.edges)


def test_inflections_map_to_the_first_target_with_the_same_lemma():
    targets = ["man", "Shoes", "tennis racket", "wearing", "wears", "sitting on", "has", "build"]
    graph = TextGraph(
        ["men:old", "shoe", "tennis rackets", "building"],
        [(0, p, 1) for p in ("wore", "wears", "sits on", "sits in", "having")],
    )
    nodes, edges = Inflections(targets).apply(graph)
    assert nodes == ["man:old", "shoes", "tennis racket", "building"]
    assert [edge[1] for edge in edges] == ["wearing", "wears", "sitting on", "sits in", "has"]


@pytest.mark.parametrize(
    ("kind", "form", "others"),
    [
        ("name", "dog", "dogs,Dogs"),
        ("name", "person", "people,persons"),
        ("name", "tennis racket", "tennis rackets"),
        ("name", "leaf", "leaves"),
        ("name", "frisbee", "frisbees"),
        *(("name", word, word) for word in ("glasses", "glass", "jeans", "bus", "building")),
        ("name", "", "something,object,objects,things,background"),
        ("predicate", "catching", "catch,catches,caught,is catching"),
        ("predicate", "lying on", "lies on,lays on,laying on,lie on"),
        ("predicate", "parked on", "park on,parks on"),
        ("predicate", "has", "have,having,have a"),
        ("predicate", "in front of", "in the front of"),
        *(("predicate", word, word) for word in ("near", "towards", "next to", "left of", "past")),
        ("predicate", "", "to,for,of"),
    ],
)
def test_one_word_for_one_thing(kind, form, others):
    respell = getattr(Inflections(tidy=True), kind)
    assert {respell(word) for word in [form, *others.split(",")]} == {form}


def test_what_says_nothing_is_dropped_with_its_relations_unless_it_is_listed():
    graph = TextGraph(
        ["something", "dogs:big", "men"], [(1, "bites", 0), (1, "to", 2), (2, "fed", 1)]
    )
    assert Inflections(tidy=True).apply(graph) == (["dog:big", "man"], [(1, "feeding", 0)])
    assert Inflections(["Something", "to", "feed"], tidy=True).apply(graph) == (
        ["something", "dog:big", "man"],
        [(1, "biting", 0), (1, "to", 2), (2, "feed", 1)],
    )


def test_the_command_keeps_a_text_files_lines_in_order_with_any_number_of_workers(tmp_path):
    lines = ["A cup on a desk", "", "a dog, a cat"] * 500
    (tmp_path / "in.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    for workers in 1, 2:
        flags = f"--captions={tmp_path}/in.txt", f"--output={tmp_path}/{workers}.jsonl"
        out = support.run("parse", *flags, f"--workers={workers}")
        assert "1500 text graphs" in out and "500 have a relation" in out
    assert (tmp_path / "1.jsonl").read_text() == (tmp_path / "2.jsonl").read_text()
    graphs = list(map(json.loads, (tmp_path / "1.jsonl").read_text().splitlines()))
    assert [graph["captions"] for graph in graphs] == [[line] for line in lines]
    assert graphs[3]["relations"] == [{"subject": 0, "predicate": "on", "object": 1}]


def test_a_missing_model_is_explained_and_nothing_is_written(tmp_path):
    (tmp_path / "in.txt").write_text("a cup")
    flags = f"--captions={tmp_path}/in.txt", f"--output={tmp_path}/out.jsonl"
    line = support.refused("parse", *flags, env={"WSGG_SPACY_MODEL": "en_gone"})
    assert "python -m spacy download en_gone" in line
    assert os.listdir(tmp_path) == ["in.txt"]
