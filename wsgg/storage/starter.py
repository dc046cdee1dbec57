"""The starter model: an ordinary model folder, inside the package. tools/starter builds it."""

import functools
import pathlib

from wsgg import config
from wsgg.data.vocabulary import Vocabularies
from wsgg.storage.folder import ModelFolder

PATH = pathlib.Path(__file__).parent.with_name("starter")
PEOPLE = ("person", "man", "woman", "child", "hand")  # A colour said of these would be of skin.


@functools.cache
def words() -> Vocabularies:
    """Its lists of words."""
    return ModelFolder(PATH).vocabularies()


def fits(extractor: str) -> bool:
    """Whether features of this detector are those that its vectors are for."""
    return extractor == config.extractor(config.load(ModelFolder(PATH).config_path))
