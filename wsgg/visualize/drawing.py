"""Pictures of scene graphs: labelled boxes, and beside them nodes and arrows."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from wsgg.data.scene_graphs import BoxedTriples
from wsgg.visualize import layout
from wsgg.visualize.selection import Shown, select
from wsgg.visualize.shapes import LINE, Canvas, Stroke, Tag, tag_size

SIDE = 480  # of the photo, at most
_GRAPH = np.array([620, SIDE])
_TITLE, _MARGIN, _NARROWEST = 34, 12, 200
COLOURS = (
    *("#1f77b4", "#d62728", "#2a8a2a", "#8455b5", "#c25a00", "#8c564b"),
    *("#c2338f", "#0e8590", "#6b6b12", "#3b3bb0", "#555555", "#9c1c4b"),
)


def draw(triples: BoxedTriples, title: str, photo: Image.Image | None = None) -> Image.Image:
    """A picture of the triples that are worth it."""
    return canvas(select(triples), title, photo).to_picture()


def canvas(shown: Shown, title: str, photo: Image.Image | None = None) -> Canvas:
    """The boxes on the photo, or on a blank, with their graph beside it."""
    photo = photo or Image.new("RGB", (1, 1), "#eeeeee")
    size = np.maximum(np.array(photo.size) * SIDE // max(photo.size), 1)
    photo = photo.convert("RGB").resize(tuple(size), Image.Resampling.BICUBIC)
    # Labels may reach past a photo that is too thin for them.
    room, origin = np.array([max(size[0], _NARROWEST), SIDE]), np.array([_MARGIN, _TITLE])
    corner = (room - size) // 2
    boxes = [
        np.sort(box.clip(0, 1).reshape(2, 2)[:, ::-1], 0) * (size - 1) + corner
        for _, box in shown.things
    ]
    beside = np.array([room[0] + 2 * _MARGIN, _TITLE])
    shapes = [*_boxes(shown, boxes, room, origin), *_graph(shown, beside)]
    whole = int(room[0] + _GRAPH[0] + 3 * _MARGIN), SIDE + _TITLE + _MARGIN
    return Canvas(whole, title, (_MARGIN, _TITLE // 2), photo, tuple(origin + corner), shapes)


def side_by_side(pictures: Sequence[Image.Image]) -> Image.Image:
    """Joins pictures of one size, from left to right."""
    width, height = pictures[0].size
    joined = Image.new("RGB", (width * len(pictures), height))
    for column, picture in enumerate(pictures):
        joined.paste(picture, (column * width, 0))
    return joined


def _boxes(
    shown: Shown, boxes: list[np.ndarray], room: np.ndarray, origin: np.ndarray
) -> Iterator[Stroke | Tag]:
    for number, ((left, top), (right, bottom)) in enumerate(boxes):
        corners = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
        yield Stroke(corners + origin, _colour(number))
    sizes = [tag_size(name) for name, _ in shown.things]
    wanted = [box[0] + size / 2 - [0, LINE] for box, size in zip(boxes, sizes, strict=True)]
    for number, centre in enumerate(layout.apart(wanted, sizes, room)):
        yield Tag(centre + origin, shown.things[number][0], _colour(number), "white")


def _graph(shown: Shown, origin: np.ndarray) -> Iterator[Stroke | Tag]:
    names, labels = [name for name, _ in shown.things], [p for _, p, _ in shown.relations]
    for number, score in enumerate(shown.scores):
        labels[number] += f" {score:.2f}" if score >= 0.005 else f" {score:.0e}"
    sizes, label_sizes = (np.reshape([*map(tag_size, each)], (-1, 2)) for each in (names, labels))
    placed = layout.arrange(sizes, [(s, o) for s, _, o in shown.relations], label_sizes, _GRAPH)
    for points, (s, _, _) in zip(placed.arrows, shown.relations, strict=True):
        if len(points) > 1:
            tip, back = points[-1], points[-2] - points[-1]
            back *= 11 / max(np.hypot(*back), 1e-6)
            head = [tip, *(tip + back + side * back[::-1] * [1, -1] for side in (-0.4, 0.4))]
            yield Stroke(points + origin, _colour(s), 1.5)
            yield Stroke(head + origin, _colour(s), is_filled=True)
    for centre, label, (s, _, _) in zip(placed.labels, labels, shown.relations, strict=True):
        yield Tag(centre + origin, label, "white", _colour(s))
    for number, (centre, name) in enumerate(zip(placed.nodes, names, strict=True)):
        yield Tag(centre + origin, name, _colour(number), "white")


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]
