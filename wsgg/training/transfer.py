"""`--init_from`: a new model starts with what another has learnt."""

import logging

import numpy as np

from wsgg import config
from wsgg.data import extractors
from wsgg.models import experiment
from wsgg.models.base.model import BaseModel
from wsgg.models.experiment import Experiment
from wsgg.serving import saved_model
from wsgg.utils import remote
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)


def source(path: str, new: Experiment) -> Experiment:
    """The model at `path`, a folder or an export that holds one, if `new` can start from it."""
    inside = remote.as_path(path) / saved_model.MODEL
    old = experiment.load(None, str(inside) if inside.exists() else path)
    kinds = config.model_name(old.pipeline), config.model_name(new.pipeline)
    if kinds[0] != kinds[1]:
        raise UserError(f"--init_from: {path} is a model of {kinds[0]}, and not of {kinds[1]}")
    extractors.check(config.extractor(old.pipeline), config.extractor(new.pipeline), path)
    if not old.folder.has_model():
        raise UserError(f"--init_from: {path} has no checkpoint")
    return old


def with_frozen_words(new: Experiment, old: Experiment) -> Experiment:
    """`new`, with the words that belong to the weights that `old` never trained."""
    return new._replace(
        words={**new.words, **{n: old.words[n] for n in new.model_class.frozen_words}}
    )


def copy_weights(old: BaseModel, new: BaseModel) -> None:
    """Copies every weight that both have. Where it has a part for each word, only shared words'."""
    theirs, their_axes, axes = old.named_weights(), old.word_axes(), new.word_axes()
    shared: set[object] = set()
    for path, weight in new.named_weights().items():
        if path not in theirs:
            continue
        values, given = weight.numpy().copy(), theirs[path].numpy()
        rows = their_rows = list(range(len(values)))
        axis, words = axes.get(path, (0, ()))
        if words:
            places = {word: place for place, word in enumerate(their_axes[path][1])}
            rows = [row for row, word in enumerate(words) if word in places]
            their_rows = [places[words[row]] for row in rows]
            shared.update(words[row] for row in rows)
        own, other = np.moveaxis(values, axis, 0), np.moveaxis(given, axis, 0)
        if own.shape[bool(words) :] != other.shape[bool(words) :]:
            sizes = f"{given.shape} there, and {values.shape} here"
            raise UserError(f"--init_from: the configs' sizes differ: {path} is {sizes}")
        own[rows] = other[their_rows]
        weight.assign(values)
    count = sum(not isinstance(word, int) for word in shared if word)
    _log.info("Starting from another model's weights, with what it learnt of %d words", count)
