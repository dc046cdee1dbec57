"""Pictures of scene graphs: labelled boxes, and beside them nodes and arrows."""

import functools
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from wsgg.data import readable
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.parsing import lexicon
from wsgg.visualize import layout

SIDE = 480  # of the photo, at most
_GRAPH = np.array([560, SIDE])
_TITLE, _MARGIN, _LINE, _LONGEST = 34, 12, 20, 130
_FINER = 2  # Arrows are drawn larger and reduced, as Pillow's lines have no smooth edges.
_COLOURS = (
    *("#1f77b4", "#d62728", "#2a8a2a", "#8455b5", "#d96600", "#8c564b"),
    *("#c2338f", "#0e8590", "#6b6b12", "#3b3bb0", "#555555", "#9c1c4b"),
)
_MOST_RELATIONS = 10
# By default a picture leaves out what is less likely right, but less so for the first few.
_LIKELY, _LEADING = 0.7, 3
_PARTS = lexicon.BODY_PARTS | {"feet", "teeth", "leave", "branche"}  # each without a last s


class Shown(NamedTuple):
    """What a picture shows: names with boxes [4], and relations between their positions."""

    things: list[tuple[str, np.ndarray]]
    relations: list[tuple[int, str, int]]


def worth_drawing(triples: BoxedTriples) -> BoxedTriples:
    """The first ten of annotated triples, or of the readable graph of predicted ones."""
    if triples.log_prob is None:
        return triples.rows(list(range(len(triples.words)))[:_MOST_RELATIONS])
    if not triples.readable:
        return readable.graph(triples, _MOST_RELATIONS)
    # A model with a list for people has scores that mean something, and more to tell than noses.
    told = triples.readable
    ends = ({name.rpartition(" ")[2].removesuffix("s") for name in own[::2]} for own in told.words)
    rows = [row for row, own in enumerate(ends) if own.isdisjoint(_PARTS)]
    told = told.rows(rows) if rows else told
    scores = np.exp(np.asarray(told.log_prob))
    is_shown = scores >= min(_LIKELY, 0.9 * scores.max(initial=0))
    is_shown[:_LEADING] |= scores[:_LEADING] >= 0.5
    return readable.graph(
        told.rows(np.flatnonzero(is_shown).tolist()), _MOST_RELATIONS, most_alike=2
    )


def select(triples: BoxedTriples) -> Shown:
    """What is `worth_drawing`, with each object once and each pair's first predicate."""
    triples = worth_drawing(triples)
    things: dict[tuple, tuple[str, np.ndarray]] = {}
    relations: dict[tuple[int, int], str] = {}
    for row, ends in enumerate(triples.ends()):
        for side, boxes in enumerate([triples.subject_boxes, triples.object_boxes]):
            attribute = "" if triples.attributes is None else triples.attributes[row, side]
            things.setdefault(ends[side], (f"{attribute} {ends[side][0]}".strip(), boxes[row]))
        subject, target = map(list(things).index, ends)
        if subject != target:
            relations.setdefault((subject, target), triples.words[row][1])
    return Shown(list(things.values()), [(s, word, o) for (s, o), word in relations.items()])


def draw(triples: BoxedTriples, title: str, photo: Image.Image | None = None) -> Image.Image:
    """A picture of the boxes on the photo, or on a blank, with their graph beside it."""
    shown = select(triples)
    left = _boxes(shown, photo or Image.new("RGB", (1, 1), "#eeeeee"))
    size = left.width + _GRAPH[0] + 3 * _MARGIN, SIDE + _TITLE + _MARGIN
    picture = Image.new("RGB", size, "white")
    picture.paste(left, (_MARGIN, _TITLE + (SIDE - left.height) // 2))
    picture.paste(_graph(shown), (left.width + 2 * _MARGIN, _TITLE))
    title = _fitted(title, size[0] - 2 * _MARGIN)
    ImageDraw.Draw(picture).text((_MARGIN, _TITLE / 2), title, "black", _font(1), "lm")
    return picture


def side_by_side(pictures: Sequence[Image.Image]) -> Image.Image:
    """Joins pictures of one size, from left to right."""
    width, height = pictures[0].size
    joined = Image.new("RGB", (width * len(pictures), height))
    for column, picture in enumerate(pictures):
        joined.paste(picture, (column * width, 0))
    return joined


def _boxes(shown: Shown, photo: Image.Image) -> Image.Image:
    size = np.maximum(np.array(photo.size) * SIDE // max(photo.size), 1)
    picture = photo.convert("RGB").resize(tuple(size), Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(picture)
    corners = [
        np.sort(box.clip(0, 1).reshape(2, 2)[:, ::-1], 0) * (size - 1) for _, box in shown.things
    ]
    for number, own in enumerate(corners):
        pen.rectangle(own.ravel().tolist(), outline=_colour(number), width=2)
    taken: list[tuple[np.ndarray, np.ndarray]] = []
    for number, ((name, _), own) in enumerate(zip(shown.things, corners, strict=True)):
        tag = _size(name)
        # Above its box, or else in the first free line below that.
        places = [
            (own[0] + tag / 2 + [0, n * _LINE]).clip(tag / 2, size - tag / 2) for n in range(-1, 9)
        ]
        free = (
            p for p in places if not any((abs(p - at) < (tag + s) / 2).all() for at, s in taken)
        )
        taken.append((next(free, places[0]), tag))
        _tag(pen, taken[-1][0], name, _colour(number), "white", 1)
    return picture


def _graph(shown: Shown) -> Image.Image:
    names, predicates = [name for name, _ in shown.things], [p for _, p, _ in shown.relations]
    sizes, label_sizes = (
        np.reshape([_size(t) for t in texts], (-1, 2)) for texts in (names, predicates)
    )
    placed = layout.arrange(sizes, [(s, o) for s, _, o in shown.relations], label_sizes, _GRAPH)
    picture = Image.new("RGB", tuple(_GRAPH * _FINER), "white")
    pen = ImageDraw.Draw(picture)
    for points, (s, _, _) in zip(placed.arrows, shown.relations, strict=True):
        if len(points) > 1:
            tip, back = points[-1], points[-2] - points[-1]
            back *= 11 / max(np.hypot(*back), 1e-6)
            head = np.array(
                [tip, *(tip + back + side * back[::-1] * [1, -1] for side in (-0.4, 0.4))]
            )
            pen.line((points * _FINER).ravel().tolist(), _colour(s), 3, "curve")
            pen.polygon((head * _FINER).ravel().tolist(), _colour(s))
    for centre, (s, predicate, _) in zip(placed.labels, shown.relations, strict=True):
        _tag(pen, centre, predicate, "white", _colour(s), _FINER)
    for number, (centre, name) in enumerate(zip(placed.nodes, names, strict=True)):
        _tag(pen, centre, name, _colour(number), "white", _FINER)
    return picture.reduce(_FINER)


def _tag(
    pen: ImageDraw.ImageDraw, at: np.ndarray, text: str, fill: str, ink: str, scale: int
) -> None:
    half = _size(text) / 2
    pen.rounded_rectangle((np.r_[at - half, at + half] * scale).tolist(), 4 * scale, fill)
    pen.text((at * scale).tolist(), _fitted(text, _LONGEST), ink, _font(scale), "mm")


def _size(text: str) -> np.ndarray:
    return np.array([_font(1).getlength(_fitted(text, _LONGEST)) + 8, _LINE])


def _fitted(text: str, room: float) -> str:
    """On one line, and without accents, which Pillow's own font lacks."""
    text = text[:200].encode(errors="backslashreplace").decode()
    letters = unicodedata.normalize("NFKD", " ".join(text.split()))
    text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    while len(text) > 3 and _font(1).getlength(text) > room:
        text = text[:-4] + "..."
    return text


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


@functools.cache
def _font(scale: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(15 * scale)
