"""Models from experiments."""

from typing import Any

import keras

from wsgg import config
from wsgg.data.vocabulary import Vocabulary
from wsgg.models.base.constrained import ConstrainedDecoder
from wsgg.models.base.decoder import BaseDecoder, FoldedDecoder
from wsgg.models.base.generator import TextModel
from wsgg.models.cap2sg.decoder import Decoder
from wsgg.models.cap2sg.model import Cap2SG
from wsgg.models.experiment import PLAIN, Decoding, Experiment
from wsgg.models.glat.decoder import FusedDecoder
from wsgg.models.glat.model import Glat
from wsgg.models.pairwise.decoder import PairDecoder
from wsgg.models.pairwise.model import Pairwise
from wsgg.storage import checkpoints
from wsgg.utils import runtime


def new_model(experiment: Experiment) -> Any:
    """A `TextModel` or a `Glat`, with initial weights from the config's seed."""
    keras.utils.set_random_seed(config.seed(experiment.pipeline))
    return _model(experiment)


def _model(experiment: Experiment) -> Any:
    runtime.use_full_float32()
    pipeline = experiment.pipeline
    if config.is_glat(pipeline):
        return Glat(config.glat_options(pipeline), experiment.node_words)
    reader, options = config.serving_reader(pipeline), config.model_options(pipeline)
    given = options, experiment.vocabularies.training, reader.feature_dimensions
    return (
        Pairwise(*given, reader.detections) if options.HasField("pair_options") else Cap2SG(*given)
    )


def decoder_of(model: TextModel, words: Vocabulary) -> FoldedDecoder:
    return (PairDecoder if isinstance(model, Pairwise) else Decoder)(model, words)


def trained_model(experiment: Experiment, which: str | None) -> Any:
    """From one of the folder's checkpoints: see `ModelFolder.load`."""
    checkpoint = experiment.folder.load(which)
    model = _model(experiment)
    checkpoints.assign(model.named_weights(), checkpoint.weights, experiment.folder)
    return model


def trained_decoder(experiment: Experiment, which: str | None, decoding: Decoding = PLAIN) -> Any:
    """A `FoldedDecoder`, unless `decoding` asks for more."""
    folded = decoder_of(trained_model(experiment, which), experiment.vocabularies.closed)
    decoder: BaseDecoder = folded
    if decoding.glat:
        most = config.serving_reader(experiment.pipeline).max_n_proposal
        decoder = FusedDecoder(folded, trained_model(decoding.glat, None), most)
    return ConstrainedDecoder(decoder) if decoding.graph_constraint else decoder
