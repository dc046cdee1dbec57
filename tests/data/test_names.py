"""The rule for which photo a row is about."""

import itertools

import numpy as np
import pytest

from wsgg.data import names
from wsgg.data.names import Key, Names
from wsgg.utils.errors import UserError


def test_names_find_their_files_or_are_ambiguous():
    found = Names(
        ["a/x.jpg", "b/x.jpg", "Café 1.JPG", "y.jpg", "y.png", "z.jpg", "c/z.jpg", "007.jpg"]
    )
    for name, path in [
        ("photos\\b\\x.jpg", "b/x.jpg"),
        ("./a//x.jpg", "a/x.jpg"),
        ("cafe\u0301 1", "Café 1.JPG"),
        ("y.png", "y.png"),
        ("z.jpg", "z.jpg"),
        ("7", "007.jpg"),
        ("c/x.jpg", None),
        ("y.gif", None),
    ]:
        assert found.find(name, "") == path
    for name in "x.jpg", "y":
        with pytest.raises(UserError, match=r"could be .* or"):
            found.find(name, "")


def test_the_index_finds_what_comparing_every_path_does():
    rng = np.random.default_rng(0)
    folders = [each for depth in range(4) for each in itertools.product("ab", repeat=depth)]
    every = ["/".join([*above, base]) for above in folders for base in ("x.jpg", "x.png")]
    for _ in range(30):
        paths = rng.choice(every, rng.integers(1, 12), replace=False).tolist()
        for name in [*every, *(path[:-4] for path in every)]:
            depth = name.count("/")
            ranks = {
                path: (min(depth, path.count("/")), path.count("/") <= depth)
                for path in paths
                if names.fits(name, path)
            }
            best = [path for path in ranks if ranks[path] == max(ranks.values())]
            assert sorted(Names(paths).closest(name)) == sorted(best)


def test_the_work_is_linear_when_photos_share_a_base_name(monkeypatch):
    calls, parts = [], names._parts
    monkeypatch.setattr(names, "_parts", lambda path: calls.append(path) or parts(path))
    found = Names(f"item{n}/image.png" for n in range(2000))
    for n in range(2000):
        assert found.find(f"photos/Item{n}/image", "") == f"item{n}/image.png"
    assert len(calls) < 5 * 2000


def paired(images, rows):
    keys = ({Key(*each): "here" for each in side} for side in (images, rows))
    return {row.name: image.id for row, image in names.pair(*keys).items()}


@pytest.mark.parametrize(
    ("images", "rows", "expected"),
    [
        ([("0", "p0.jpg")], [("P0", "P0"), ("p0.jpg", "p0.jpg")], {"P0": "0", "p0.jpg": "0"}),
        ([("p0",)], [("a/p0.jpg", "a/p0.jpg")], {"a/p0.jpg": "p0"}),
        ([("0", "a.jpg")], [("9", "a.jpg")], {"a.jpg": "0"}),
        # An id is an id before it is a name, and then never a name.
        ([("1", "2.jpg"), ("2", "3.jpg")], [("1",), ("2",), ("3",)], {"1": "1", "2": "2"}),
        ([("0", "000139.jpg")], [("139",)], {"139": "0"}),
        ([("5",), ("7",)], [("5", "7.jpg"), ("6", "5.jpg")], {"7.jpg": "5"}),
        ([("0", "b/a.jpg")], [("a.jpg",) * 2, ("b/a.jpg",) * 2], {"b/a.jpg": "0"}),
        ([("0", "caf\udce9.jpg")], [("caf\udce8.jpg",) * 2], {}),
    ],
)
def test_rows_find_their_images(images, rows, expected):
    assert paired(images, rows) == expected


@pytest.mark.parametrize(
    ("images", "rows", "message"),
    [
        ([("0", "p0.jpg"), ("1", "p1.jpg")], [("1", "p0.jpg")], "id '1' and its file .* disagree"),
        ([("0", "p0.jpg")], [("0", "other.jpg")], "gives that id to 'p0.jpg'"),
        ([("0", "a/x.jpg"), ("1", "b/x.jpg")], [("x.jpg",) * 2], "could be a/x.jpg or b/x.jpg"),
        ([("0", "x.jpg")], [("a/x.jpg",) * 2, ("b/x.jpg",) * 2], "could be a/x.jpg or b/x.jpg"),
        ([("0", "1.jpg"), ("1", "8.jpg"), ("2", "9.jpg")], ["1", "8", "9"], "give its file too"),
    ],
)
def test_facts_that_disagree_get_a_message(images, rows, message):
    with pytest.raises(UserError, match=message):
        paired(images, rows)
