"""A picture as a list of shapes, and those as pixels or as SVG. Points are x and y, in pixels."""

import base64
import functools
import io
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.sax import saxutils

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from wsgg.utils.text import as_printable

LINE, _FONT, _LONGEST = 20, 15, 170
_FINER = 2  # Shapes are drawn larger and reduced, as Pillow's lines have no smooth edges.


class Stroke(NamedTuple):
    """A line through points [P, 2], or with `is_filled` the area within them."""

    points: np.ndarray
    colour: str
    width: float = 2
    is_filled: bool = False


class Tag(NamedTuple):
    """A text on a rounded ground of `tag_size`."""

    centre: np.ndarray
    text: str
    ground: str
    ink: str


class Canvas(NamedTuple):
    """A whole picture: a title, a photo, and shapes in the order in which they are drawn."""

    size: tuple[int, int]
    title: str
    title_at: tuple[int, int]
    photo: Image.Image
    photo_at: tuple[int, int]
    shapes: list[Stroke | Tag]

    def to_picture(self) -> Image.Image:
        """As pixels."""
        layer = Image.new("RGBA", tuple(np.multiply(self.size, _FINER)))
        pen, font = ImageDraw.Draw(layer), _font(_FINER)
        for shape in self.shapes:
            if isinstance(shape, Tag):
                half, at = tag_size(shape.text) / 2 * _FINER, shape.centre * _FINER
                pen.rounded_rectangle([*at - half, *at + half], 4 * _FINER, shape.ground)
                pen.text(at.tolist(), _plain(_fitted(shape.text, _LONGEST)), shape.ink, font, "mm")
            elif shape.is_filled:
                pen.polygon((shape.points * _FINER).ravel().tolist(), shape.colour)
            else:
                points = (shape.points * _FINER).ravel().tolist()
                pen.line(points, shape.colour, round(shape.width * _FINER), "curve")
        picture, layer = Image.new("RGB", self.size, "white"), layer.reduce(_FINER)
        picture.paste(self.photo, self.photo_at)
        picture.paste(layer, mask=layer)
        ImageDraw.Draw(picture).text(self.title_at, _plain(self._title), "black", _font(1), "lm")
        return picture

    def to_svg(self) -> str:
        """As SVG, with the photo inside it. Its words stay text."""
        return "\n".join(self._elements()) + "\n"

    @property
    def _title(self) -> str:
        return _fitted(self.title, self.size[0] - 2 * self.title_at[0])

    def _elements(self) -> Iterator[str]:
        (width, height), (x, y) = self.size, self.photo_at
        self.photo.save(data := io.BytesIO(), "JPEG", quality=88)
        yield (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            f'width="{width}" height="{height}" font-family="Helvetica, Arial, sans-serif" '
            f'font-size="{_FONT}">\n<rect width="100%" height="100%" fill="white"/>'
        )
        yield (
            f'<image x="{x}" y="{y}" width="{self.photo.width}" height="{self.photo.height}" '
            f'href="data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"/>'
        )
        yield _text(self._title, self.title_at, "")
        for shape in self.shapes:
            if isinstance(shape, Tag):
                size = tag_size(shape.text)
                left, top = (shape.centre - size / 2).round(1)
                place = f'x="{left}" y="{top}" width="{size[0]:.1f}" height="{LINE}"'
                yield f'<rect {place} rx="4" fill="{shape.ground}"/>'
                style = f' text-anchor="middle" fill="{shape.ink}"'
                yield _text(_fitted(shape.text, _LONGEST), shape.centre.round(1), style)
            else:
                points = " ".join(f"{x:.1f},{y:.1f}" for x, y in shape.points)
                line = f'fill="none" stroke-width="{shape.width}" stroke'
                paint = "fill" if shape.is_filled else line
                yield f'<polyline points="{points}" {paint}="{shape.colour}"/>'
        yield "</svg>"


def tag_size(text: str) -> np.ndarray:
    """The width and height that a `Tag` takes."""
    return np.array([_font(1).getlength(_plain(_fitted(text, _LONGEST))) + 10, LINE])


def _text(text: str, at: Iterable[float], style: str) -> str:
    x, y = at
    return f'<text x="{x}" y="{y}" dy="0.35em"{style}>{saxutils.escape(text)}</text>'


def _fitted(text: str, room: float) -> str:
    """On one line, without what XML or a font can't hold."""
    text = " ".join(as_printable(text[:200]).split())
    while len(text) > 3 and _font(1).getlength(_plain(text)) > room:
        text = text[:-4] + "..."
    return text


def _plain(text: str) -> str:
    """Without accents, which Pillow's own font lacks."""
    letters = unicodedata.normalize("NFKD", text)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@functools.cache
def _font(scale: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(_FONT * scale)
