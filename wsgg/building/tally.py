"""What was written to a split: for its vocabularies, its config and the report."""

from collections import Counter
from collections.abc import Sequence

from wsgg.data.roles import Uses
from wsgg.data.scene_graphs import TextGraph, normalize, split_node
from wsgg.sources.image import Image
from wsgg.utils import limits
from wsgg.utils.errors import UserError


class Tally:
    """Counts of a split's images, words and triples."""

    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self.proposals: Counter[int] = Counter()  # images, by their number of proposals
        self.entities: Counter[str] = Counter()
        self.attributes: Counter[str] = Counter()
        self.predicates: Counter[str] = Counter()
        self.triples: Counter[tuple[str, ...]] = Counter()  # the annotated ones
        self.uses = Uses()

    def add(self, image: Image, graphs: Sequence[TextGraph], proposals: int) -> None:
        """Counts one image, with its text graphs and its number of proposals."""
        is_parsed = image.is_parsed
        every = [*graphs, *([image.boxed.graph] if image.boxed else [])]
        self.proposals[proposals] += 1
        self.totals.update(
            images=1,
            graphs=len(every),
            captions=len(graphs) if is_parsed else 0,
            boxed=bool(image.boxed),
            related=sum(bool(graph.edges) for graph in every),
            long=sum(len(caption) > limits.CAPTION for caption in image.captions),
        )
        for number, graph in enumerate(every):
            if len(graph.nodes) > limits.NODES or len(graph.edges) > limits.EDGES:
                most = f"{limits.NODES} objects and {limits.EDGES} relations"
                raise UserError(f"{image.where}: its graph is past the limit of {most}")
            for name, attributes in map(split_node, graph.nodes):
                self.entities[normalize(name)] += 1
                self.attributes.update(map(normalize, attributes))
            self.predicates.update(normalize(predicate) for _, predicate, _ in graph.edges)
            self.uses.add(graph, is_parsed and number < len(graphs))
        for s, predicate, o in image.annotations.words if image.annotations else ():
            self.triples[normalize(s), normalize(predicate), normalize(o)] += 1
            self.uses.add(TextGraph([s, o], [(0, predicate, 1)]), is_parsed=False)

    def merge(self, other: Tally) -> None:
        """Adds another shard's counts to these."""
        for name, counts in vars(other).items():
            getattr(self, name).update(counts)
