"""The open-vocabulary model's lists of words, and where their vectors come from.

Beside every generator's "training" and "closed" words, it has these:

names       the trained words that are objects' names
predicates  the trained words that are predicates, and "forms": the same in their natural forms
starters    the predicates of the starter's pair model
rarities    how much rarer than a usual name each of the starter's is in captions, as a logarithm
attributes  with the direction of each among the detector's queries
people      who are never given an attribute
"""

import functools
from collections.abc import Mapping

import numpy as np

from wsgg import config
from wsgg.data import extractors
from wsgg.data.roles import Role, Roles
from wsgg.data.vocabulary import Vectors, Vocabularies, Vocabulary, WordVectors
from wsgg.detectors import detector as detectors
from wsgg.detectors.owl.detector import OwlVit
from wsgg.models.base import word_setup
from wsgg.parsing import inflection
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.storage import starter
from wsgg.utils import remote


def vectors(pipeline: Pipeline, detector: str | None) -> Vectors:
    """From the config's files and then from the starter; only other words need the detector."""
    options, extractor = config.model_options(pipeline), config.extractor(pipeline)

    def encoded(words: Roles) -> Mapping[str, np.ndarray]:
        blank = np.zeros(options.preprocess_options.embedding_dims, np.float32)
        found = {word: blank for word, role in words.items() if role == Role.PREDICATE}
        names = [word for word in words if word not in found]
        if names and extractor.startswith(extractors.OWL_VIT):
            owl = detectors.load_for(extractor, detector)
            assert isinstance(owl, OwlVit)
            found.update(zip(names, owl.name_queries(names), strict=True))
        return found

    @functools.cache
    def known() -> list[Vocabulary]:
        own = [_vocabulary(_listed(pipeline))] if _listed(pipeline) else []
        return own + ([starter.words()["closed"]] if starter.fits(extractor) else [])

    return lambda words: word_setup.known_first(known(), encoded)(words)


def completed(pipeline: Pipeline, words: Vocabularies) -> Vocabularies:
    """A generator's `words` with this model's other lists."""
    options, training = config.model_options(pipeline), words["training"]
    width = options.preprocess_options.embedding_dims

    def having(role: Role) -> list[str]:
        return [word for word in training.words if training.roles.get(word, 0) & role]

    names, predicates = having(Role.OBJECT), having(Role.PREDICATE)
    listed, fits = _listed(pipeline), starter.fits(config.extractor(pipeline))
    attributes = {word[1:]: vector for word, vector in listed.items() if word.startswith(":")}
    people = vectors(pipeline, None)(dict.fromkeys(starter.PEOPLE, Role.OBJECT))
    return {
        **words,
        "names": _vocabulary({word: training.vectors[training.id(word)] for word in names}, width),
        "predicates": Vocabulary(["", *predicates]),
        "forms": Vocabulary(["", *map(inflection.natural, predicates)]),
        "starters": starter.words()["starters"] if fits else Vocabulary([""]),
        "rarities": starter.words()["rarities"],
        "attributes": _vocabulary(attributes, width),
        "people": _vocabulary(people, width),
    }


def _listed(pipeline: Pipeline) -> dict[str, np.ndarray]:
    """The vectors in the config's files, which a trained model can do without."""
    options = config.model_options(pipeline).preprocess_options
    is_there = remote.as_path(options.glove_embedding_file).exists()
    return WordVectors(options).whole() if is_there else {}


def _vocabulary(rows: Mapping[str, np.ndarray], width: int = 0) -> Vocabulary:
    matrix = np.reshape(list(rows.values()), (len(rows), -1 if rows else width))
    return Vocabulary(["", *rows], np.pad(matrix.astype(np.float32), [(1, 0), (0, 0)]))
