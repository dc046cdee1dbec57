"""What a file that no format takes seems to be."""

import re

ACCEPTED = (
    "Accepted are captions as CSV, TSV, .xlsx, Parquet, JSON Lines, COCO's, Karpathy's or BLIP's "
    "JSON, a WebDataset tar, or a folder with text files beside its photos; and graphs as JSON "
    "Lines or in the files of Visual Genome, GQA, PSG, Open Images and VRD"
)
_SIGNATURES = {
    rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc|Rar!": "compressed; unpack it first",
    rb"PK\x03\x04": "a zip archive, or a document in one; unpack it, or save it as CSV",
    rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF|....ftyp": "a photo or a video; photos go in --images",
    rb"%PDF": "a PDF",
    rb"SQLite format": "a SQLite database",
    rb"\x80[\x02-\x05]|\x93NUMPY": "a pickle or an array of Python's",
    rb"ARROW1|\xff\xff\xff\xff": "an Arrow file; save it as Parquet",
    rb"(?i:\s*<(\?xml|!doctype|html|annotation))": "XML or a web page",
    rb"(?!\xff\xfe|\xfe\xff).*\x00\x00\x00": "binary data, such as TFRecords",
}


def seems(start: bytes, suffix: str, first_key: str | None) -> str | None:
    """From its first bytes, and its first key if it is JSON. None for what may be a table."""
    if first_key is not None:
        return f"a JSON object in a layout of its own, which starts with {first_key[:40]!r}"
    if suffix in (".xlsx", ".xlsm"):
        return None
    fitting = (kind for mark, kind in _SIGNATURES.items() if re.match(mark, start, re.DOTALL))
    return next(fitting, None)
