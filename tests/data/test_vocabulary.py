import numpy as np
import openpyxl
import pytest

from tests import support
from wsgg.data import roles, vocabulary, word_files
from wsgg.data.roles import Role
from wsgg.data.scene_graphs import TextGraph
from wsgg.protos.model_pb2 import PreprocessOptions
from wsgg.utils.errors import UserError

CLEAN = "man\t1200\nrare\t4\ntraffic light\t9\nzzz\t9\nparis\t5\n"
WORDS = ["", "man", "traffic light", "paris"]


@pytest.fixture
def options(tmp_path):
    (tmp_path / "words").write_text("Man\nman\nrare\ntraffic\nlight\nParis\n\x85\n", "utf-8")
    np.save(tmp_path / "vectors.npy", np.arange(14.0).reshape(7, 2))
    (tmp_path / "vocabulary").write_text(CLEAN)
    return PreprocessOptions(
        vocabulary_file=str(tmp_path / "vocabulary"),
        glove_vocabulary_file=str(tmp_path / "words"),
        glove_embedding_file=str(tmp_path / "vectors.npy"),
        embedding_dims=2,
        minimum_frequency=5,
    )


def test_ids_and_vectors(options):
    words = vocabulary.load(options)["training"]
    assert words.words == WORDS
    assert words.vectors.tolist() == [[0, 0], [2, 3], [7, 8], [10, 11]]
    assert [words.id(word) for word in ("MAN", " Traffic  light", "rare", "")] == [1, 2, 0, 0]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.upper().rstrip(),
        CLEAN.replace("\n", " \t\n\n"),
        CLEAN + "Man\t7\n",
        "Words of the man\n\nword\tcount\n" + CLEAN,
        CLEAN.replace("1200", "1,200").replace("\t4", "\t4.0"),
        *(CLEAN.replace("\t", separator) for separator in (",", ";", "|", " ", ", ")),
        'word,count\n"man","1,200"\n"rare","4"\n"traffic light","9"\n"paris","5"\n',
        "man\ntraffic light\nparis",
        "man, traffic light, paris",
        "Year\t2024\nword\tcount\n" + CLEAN.replace("1200", "1.2E+03"),
        "street man\n" + CLEAN,
        "Word counts\n" + CLEAN + "Total\t1227\n",
        "Frequent words, 2024\n" + CLEAN.replace("\t", ",") + "TOTAL,1227",
        CLEAN + "total\t1227\n",
        "# man\nLabels\nman\ntraffic light\nparis\nTotal: 3 words",
        "Street Man\n\nman\ntraffic light\nparis",
        "count;word\n1200;man\n4;rare\n9;traffic light\n5;paris",
        "id,name,count\n1,man,1200\n2,rare,4\n3,traffic light,9\n4,paris,5",
        "0\tman\t1200\n1\trare\t4\n2\ttraffic light\t9\n3\tparis\t5",
        # A label map's index is no count.
        "man 0\ntraffic light 1\nparis 2",
        "man\t2\ntraffic light\t3\nparis\t1",
        "1: man\n2: traffic light\n4: paris",
        "0 man 1200\n1 rare 4\n2 traffic light 9\n3 paris 5",
        "'man': 0,\n'traffic light': 1,\n'paris': 2",
        "- man\n- traffic light\n- paris",
        "name,id\nman,3\ntraffic light,2\nparis,1",
    ],
)
def test_files_as_people_save_them(options, tmp_path, text):
    (tmp_path / "vocabulary").write_bytes(text.encode())
    assert vocabulary.load(options)["training"].words == WORDS


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("vocabulary", b"man\t9\nlight\tmany\n", "line 2: 'many' after 'light' isn't a count"),
        ("vocabulary", b"man\tNaN\nlight\t9\n", "line 1: 'NaN' after 'man' isn't a count"),
        ("vocabulary", b"n01\tman\t9\n", "line 1: has more columns"),
        ("vocabulary", b"man\t1\n", r"no word has both a vector and a count .* \(5\)"),
        ("vocabulary", CLEAN.encode("utf-16"), "the vocabulary isn't UTF-8"),
        ("vocabulary", "\n".join(f"w{n}" for n in range(200_001)).encode(), "has 200001 words"),
        ("vocabulary", None, "can't read the vocabulary"),
        ("words", b"man\n", "has 1 words, but .* has 7 vectors"),
        ("vectors.npy", None, "can't read the word vectors"),
        ("vectors.npy", b"man 0.1 0.2\n", "the word vectors aren't a whole .npy file"),
    ],
    ids=range(10),
)
def test_bad_files(options, tmp_path, name, data, message):
    (tmp_path / name).unlink()
    if data:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(UserError, match=f"{name}: {message}"):
        vocabulary.load(options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("man\t3\ndog\t2\ntotal\t1", [("man", 3, 0), ("dog", 2, 0), ("total", 1, 0)]),
        ("word,count\nman,1\ndog,2", [("man", 1, 0), ("dog", 2, 0)]),
        (
            "cat\nword\t9\n2\t7\ndog\t7",
            [("cat", 1000, 0), ("word", 9, 0), ("2", 7, 0), ("dog", 7, 0)],
        ),
        ("man\n\non\nnear", [("man", 1000, 0), ("on", 1000, 0), ("near", 1000, 0)]),
        ("name,object\nwatch,Both", [("name", 1000, 1), ("watch", 1000, 3)]),
        ("word\trole\non\tpredicate", [("on", 1000, 2)]),
    ],
)
def test_words_counts_and_roles_that_only_look_like_something_else(tmp_path, text, expected):
    (tmp_path / "words").write_text(text)
    assert word_files.read(tmp_path / "words") == expected


def test_a_line_break_in_a_cell_and_a_terminals_debris(tmp_path):
    path = tmp_path / "words.csv"
    path.write_text('word,count\n"fire\nhydrant",2\n\x1b[1;32mman\x1b[0m,3\ndog\0,4\n12" pie,5\n')
    words = [("fire hydrant", 2), ("man", 3), ("dog", 4), ('12" pie', 5)]
    assert [entry[:2] for entry in word_files.read(path)] == words
    path.write_text(path.read_text() + "cat,many")
    with pytest.raises(UserError, match="line 7: 'many'"):
        word_files.read(path)


def test_a_workbook_and_a_label_map(tmp_path):
    book = openpyxl.Workbook()
    for row in ["My list"], [], ["Word", "Count"], ["man", 1200], ["on", 4], ["Total", 1204]:
        book.active.append(row)
    book.save(tmp_path / "words.xlsx")
    assert word_files.read(tmp_path / "words.xlsx") == [("man", 1200, 0), ("on", 4, 0)]
    entries = word_files.read(support.FAULTS / "labelmap.txt")
    assert entries == [(word, 1000, 0) for word in ("man", "dog", "girl", "on")]


def test_a_rare_use_in_the_other_role_is_taken_for_the_parsers_mistake():
    uses = roles.Uses()
    for _ in range(9):
        uses.add(TextGraph(["Man:old", "watch"], [(0, "on", 1)]), is_parsed=True)
    uses.add(TextGraph(["on", "man"], [(0, "watch", 1)]), is_parsed=True)
    objects = dict.fromkeys(["watch", "man", "old"], Role.OBJECT)
    assert uses.roles() == objects | {"on": Role.PREDICATE}
    uses.add(TextGraph(["man", "man"], [(0, "watch", 1)]), is_parsed=False)
    assert uses.roles()["watch"] == Role.OBJECT | Role.PREDICATE


def test_vectors_of_another_width(options):
    options.embedding_dims = 300
    with pytest.raises(UserError, match=r"\(7, 2\), but embedding_dims calls for rows of 300"):
        vocabulary.load(options)
