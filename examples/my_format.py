"""An annotation format of your own: .triples files, with a line for each photo.

    a.jpg: man, riding, horse; man, wearing, hat

    python -m wsgg.prepare --imports=examples.my_format --annotations=mine.triples \\
        --images=photos/ --output_dir=data/mine
"""

from collections.abc import Iterator

from wsgg import UserError
from wsgg.sources.formats import FORMATS, AnnotationFile, GraphFormat


@FORMATS.register("triples")
class Triples(GraphFormat):
    """Within a line, one name is one object."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it has our suffix."""
        return file.suffix == ".triples"

    def graphs(self, file: AnnotationFile) -> Iterator[tuple[dict, str]]:
        """Each line as scene graph JSON Lines would have it, and its place for messages."""
        for number, line in enumerate(file.path.read_text("utf-8").splitlines(), 1):
            if not line.strip():
                continue
            where = f"{file.path}: line {number}"
            photo, _, text = line.partition(":")
            triples = [[word.strip() for word in part.split(",")] for part in text.split(";")]
            if any(len(triple) != 3 for triple in triples):
                raise UserError(f"{where}: must be like 'a.jpg: man, riding, horse'")
            names = list(dict.fromkeys(name for s, _, o in triples for name in (s, o)))
            relations = [
                {"subject": names.index(s), "predicate": predicate, "object": names.index(o)}
                for s, predicate, o in triples
            ]
            objects = [{"name": name} for name in names]
            yield {"id": photo.strip(), "objects": objects, "relations": relations}, where
