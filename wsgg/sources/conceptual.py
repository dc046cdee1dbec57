"""Conceptual Captions (Sharma et al., ACL 2018), which gives photos only by their web addresses."""

import pathlib
import re
from collections.abc import Iterator, Mapping

from wsgg.data import photo_files
from wsgg.sources.image import Dropped, Image
from wsgg.utils import files
from wsgg.utils.errors import UserError


def split(line: str) -> tuple[str, str] | None:
    """A line's caption and address, or None if it isn't such a pair."""
    cells = sorted(line.strip().split("\t"), key=lambda cell: bool(re.match(r"https?://", cell)))
    is_pair = len(cells) == 2 and re.match(r"https?://", cells[1]) and " " in cells[0]
    return (cells[0], cells[1]) if is_pair else None


def images(
    path: pathlib.Path, photos: Mapping[str, pathlib.Path], own_split: str
) -> Iterator[Image | Dropped]:
    """A row's photo is named by its position from 0, as open_clip's downloader names it."""
    names, row = photo_files.names_of(photos), -1
    for row, line in enumerate(files.read_lines(path, "caption file")):
        where, cells = f"{path}: line {row + 1}", line.strip().split("\t")
        if not line.strip():
            continue
        if len(cells) != 2:
            yield Dropped(where, "the row isn't a caption and an address")
            continue
        caption = cells[bool(re.match(r"https?://", cells[0]))]
        file = f"{own_split}/{row % 1000}/{row}"
        name = names.find(file, where) or row
        yield Image(name, where, own_split, captions=[caption], is_part=True)
    if names.closest(str(row + 1)) and not names.closest("0"):
        raise UserError(f"{path}: its photos must be numbered from 0, and these start at 1")
