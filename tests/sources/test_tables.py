"""Caption tables, as people and their programs save them."""

import csv
import random

import openpyxl
import pytest

from tests import support
from wsgg.data.graph_lines import SPLITS
from wsgg.sources import formats
from wsgg.sources.columns import Named
from wsgg.sources.image import Dropped
from wsgg.utils.errors import UserError

ROWS = [(7, "a dog, running"), (8, 'a "stop" sign'), (7, "a cat")]
POSTER = "A poster with a logo, photo, text, and a border on a wall"
THREE = [("a.jpg", POSTER), ("b.jpg", "A goat stands on a rock"), ("c.jpg", "A girl holds a kite")]


def read(path, *named):
    """Each caption after its id and, if there is one, before its split."""
    rows = formats.each_caption(path, formats.Hints(Named(*named)))
    return [
        row if isinstance(row, Dropped) else (row.id, *row.captions, *filter(None, [row.split]))
        for row in rows
    ]


def written(folder, text, name="t.CSV"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        'id,caption\n7,"a dog, running"\n8,"a ""stop"" sign"\n7,a cat\n',
        'id,caption\n7,a dog, running\n8,a "stop" sign\n7,a cat',
        '\ufeffCaptions\r\n\r\n"Caption";Image ID;\r\na dog, running;7.0;\r\n;;\r\n'
        'a "stop" sign;8\r\na cat;7',
        '7\ta dog, running\n8\ta "stop" sign\n\n7\ta cat\n',
        'Captions\n7,a dog, running\n8,a "stop" sign\n7,a cat\n',
        'image_name| number| comment\n7| 0| a dog, running\n8| 0| a "stop" sign\n7| 1| a cat',
        'sep=;\nid;Caption (English)\n7;a dog, running\n8;a "stop" sign\n7;a cat\nTotal;3\n',
        ',id,caption\n0,7,"a dog, running"\n1,8,a "stop" sign\n,id,caption\n0,7,a cat\n',
        'id, caption\n7, "a dog, running"\n8, a "stop" sign\n7, a cat\n',
        'id,caption,\n7,"a dog, running",a note\n8,a "stop" sign,\n7,a cat,checked\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert read(written(tmp_path, text)) == ROWS


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "comma_in_heading.csv",
            [("a.jpg", "A dog runs on grass"), ("b.jpg", "A man rides a horse")],
        ),
        ("two_text_columns.csv", [("a.jpg", "A dog on grass")]),
        (
            "no_header_with_split.csv",
            [("a.jpg", "A dog on grass", "train"), ("b.jpg", "A cat on a bed", "test")],
        ),
        ("header_words_in_caption.csv", THREE),
        ("no_header.csv", THREE),
    ],
)
def test_the_caption_is_never_another_cell(name, expected):
    assert read(support.FAULTS / name) == expected


def test_stray_quotes_and_a_short_row_cost_no_other_row():
    found = read(support.FAULTS / "stray_quotes.tsv")
    assert [found[0], found[3]] == [("a.jpg", '"Stop sign on a pole'), ("d.jpg", 'A pizza of 12"')]
    assert len(found) == 5
    first, short, last = read(support.FAULTS / "flickr30k_missing_bar.csv")
    assert [first, last] == THREE[::2] and short.where.endswith("line 3")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('file,caption 1,caption 2\na.jpg,"x\ny",z\nb.jpg,w,\n', ["x\ny", "z", ("b.jpg", "w")]),
        ('a.jpg#0\tx\na.jpg#1\t"Y" sign\n', ["x", '"Y" sign']),
        ("a.jpg A dog, running\na.jpg A train\n", ["A dog, running", "A train"]),
        ('image\tcaption\tsplit\na.jpg\t"x\ny"\ttest\n', [("a.jpg", "x\ny", "test")]),
        ('image,caption\na.jpg,"x\nb.jpg,12"\n', ['"x', ("b.jpg", '12"')]),
        (
            "a.jpg,x, y,train\na.jpg,z,train\n",
            [("a.jpg", "x, y", "train"), ("a.jpg", "z", "train")],
        ),
        ("name,text,Subset\na.jpg,x,Testing\n", [("a.jpg", "x", "test")]),
        ("filepath,filename,caption\nval2014,a.jpg,x\n", ["x"]),
        ("caption_id,image,caption,description\n1,a.jpg,x,y\n", ["x"]),
        ('image,captions\na.jpg,"[""x"", ""\\u00e9, y""]"\n', ["x", "é, y"]),
        ("image,raw\na.jpg,\"['x', 'it\\'s']\"\n", ["x", "it's"]),
        ("image,caption\na.jpg,\"['x'\n 'y']\"\n", ["x", "y"]),
        ("image,caption\na.jpg,[Photo] x\n", ["[Photo] x"]),
        ("My captions\n\nphoto,caption\na.jpg,x\n", ["x"]),
        ("My captions\nby,name,caption\nme,a.jpg,x\nme,a.jpg,y\n", ["x", "y"]),
        ("Captions,2 of them\nby,photo,caption\nme,a.jpg,x\nme,a.jpg,y\n", ["x", "y"]),
        ("0,1\na.jpg,x\n", ["x"]),
        ("5,a.jpg,x\n6,a.jpg,y\n", ["x", "y"]),
        ("a.jpg,x,test\nb.jpg,y\n", [("a.jpg", "x", "test"), ("b.jpg", "y")]),
        (f"caption\n{POSTER}\nx\n", [(0, POSTER), (1, "x")]),
    ],
)
def test_other_layouts(tmp_path, text, expected):
    expected = [("a.jpg", each) if isinstance(each, str) else each for each in expected]
    assert read(written(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("text", "message", "named"),
    [
        ("foto,beschreibung\na.jpg,x\n", "no header that names a caption", [["Beschreibung"]]),
        ("image,text,description\na.jpg,x,y\n", "both 'text' and 'description'", [["text"]]),
        ("a.jpg,by me,x\n", "has no header, and line 1 has 3 cells", [["3"]]),
        ("thumb,full,caption\nt.jpg,a.jpg,x\n", "both 'thumb' and 'full'", [[], "full"]),
    ],
)
def test_an_ambiguous_table_says_why_and_flags_settle_it(tmp_path, text, message, named):
    with pytest.raises(UserError, match=f"{message}.*_column"):
        read(written(tmp_path, text))
    assert read(tmp_path / "t.CSV", *named) == [("a.jpg", "x")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "no header that names a caption column"),
        ("caption\nx\n", "no column that names the image"),
        ("caption,id\nx,y,1\n", "line 2: has 3 cells, not 2"),
        ("image,caption\na.jpg,x\nb.jpg,y\nc.jpg,z,test\n", "line 4: has 3 cells, not 2"),
        ('id,caption\n1,"x\n2,y\n', "line 2: a quote isn't closed"),
        ('id,caption\n1,"x\n2,12"\n', "line 2: a quote isn't closed"),
        ("id,caption\n,x\n", "line 2: has no image id"),
        ("id,split,caption\n1,holdout,x\n", "line 2: the split is 'holdout'"),
    ],
)
def test_bad_tables(tmp_path, text, message):
    with pytest.raises(UserError, match=f"t.CSV: .*{message}"):
        list(formats.source(written(tmp_path, text)).images)


def test_what_a_csv_writer_wrote_is_read_back(tmp_path):
    rng = random.Random(0)
    texts = [POSTER, '"Stop" sign', '12" pizza', "caption", "a man; a train", "one\ntwo, three"]
    titles = [[], [["Captions"]], [["Photos, with captions"], []], [["Image captions", "2024"]]]
    for _ in range(300):
        name = rng.choice(["dir/p{}.jpg", "{}x"])
        count = rng.choice([1, 2, 8])
        rows = [(name.format(n), rng.choice(texts), rng.choice(SPLITS)) for n in range(count)]
        table = [
            ("Image", rng.choice(["caption", "Text"]), "split", "place (city, land)", "comment")
        ]
        table += [(*row, "Oslo, Norway", "blurry") for row in rows]
        order = rng.sample(range(5), 5)
        with (tmp_path / "t.csv").open("w", newline="") as file:
            writer = csv.writer(file, delimiter=rng.choice(",;|\t"), quoting=rng.choice([0, 1]))
            writer.writerows([*rng.choice(titles), *([row[at] for at in order] for row in table)])
        assert read(tmp_path / "t.csv") == rows


def test_a_text_file_is_not_taken_for_a_table(tmp_path):
    lines = ["3, maybe 4 dogs", "text", "a sign, text, image", "a cat"]
    for text in lines, lines[2:]:
        assert read(written(tmp_path, "\n".join(text), "a.txt")) == list(enumerate(text))


def test_workbooks(tmp_path):
    rows = [["My captions"], [], [None, "Image ID", "Caption"], *([None, *row] for row in ROWS)]
    assert read(workbook(tmp_path / "a.XLSX", notes=[["by me"]], data=rows)) == ROWS
    with pytest.raises(UserError, match=r"sheets \['train', 'test'\] all hold captions"):
        read(workbook(tmp_path / "b.xlsx", train=rows, test=rows))
    for name, message in ("c.xlsx", "isn't a whole .xlsx"), ("c.ods", "save it as .xlsx"):
        with pytest.raises(UserError, match=message):
            read(written(tmp_path, "id,caption", name))
