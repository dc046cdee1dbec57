"""The words of a folder for the open-vocabulary model, whose vectors its detector makes."""

from collections.abc import Collection, Mapping

import numpy as np

from wsgg.building.tally import Tally
from wsgg.building.vocabularies import PublishedVectors
from wsgg.data.roles import Role
from wsgg.detectors.owl.detector import OwlVit
from wsgg.storage import starter

_ATTRIBUTES, _LEAST_USES = 100, 3  # of the data's own


class DetectorVectors(PublishedVectors):
    """A query for each whole phrase, so that training needs no detector."""

    most = 300, 100

    def __init__(self, detector: OwlVit) -> None:
        super().__init__(detector.identity)
        self._detector, self._has_starters = detector, starter.fits(detector.identity)

    def table(self, phrases: Collection[str], train: Tally) -> Mapping[str, np.ndarray]:
        """Each phrase's query and, as ":red", each attribute's."""
        lists, table = starter.words(), dict[str, np.ndarray]()
        own = [word for word, n in train.attributes.most_common(_ATTRIBUTES) if n >= _LEAST_USES]
        for mark, words, known, encode in [
            ("", [*phrases, *starter.PEOPLE], lists["closed"], self._detector.name_queries),
            (
                ":",
                [*lists["attributes"].words[1:], *own],
                lists["attributes"],
                self._detector.attribute_queries,
            ),
        ]:
            words = list(dict.fromkeys(words))
            found = {
                w: known.vectors[known.id(w)] for w in words if self._has_starters and known.id(w)
            }
            new = [word for word in words if word not in found]
            found.update(zip(new, encode(new) if new else (), strict=True))
            table |= {mark + word: found[word].astype(np.float32) for word in words}
        return table

    def roles(self, train: Tally) -> dict[str, Role]:
        """A word that is only ever an attribute has none: an orange hat says nothing of oranges."""
        found = train.uses.roles()
        return {w: found[w] for w in found if w in train.entities or w not in train.attributes}

    def more_words(self) -> list[tuple[str, Role]]:
        """The starter's, so that what the captions never mention keeps its name."""
        roles = starter.words()["closed"].roles.items()
        # Its predicates are its pair model's, which only knows the published detector's vectors.
        return [(word, role) for word, role in roles if self._has_starters or role == Role.OBJECT]
