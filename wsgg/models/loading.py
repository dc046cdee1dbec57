"""Models from experiments."""

from typing import Any

import keras

from wsgg import config, runtime
from wsgg.data.vocabulary import Vocabulary
from wsgg.models.base_decoder import FoldedDecoder
from wsgg.models.cap2sg import Cap2SG
from wsgg.models.decoder import Decoder
from wsgg.models.fused import FusedDecoder
from wsgg.models.glat import Glat
from wsgg.models.pair_decoder import PairDecoder
from wsgg.models.pairwise import Pairwise
from wsgg.models.text_model import TextModel
from wsgg.storage import checkpoints
from wsgg.storage.experiment import Experiment, Fusion


def new_model(experiment: Experiment) -> Any:
    """A `TextModel` or a `Glat`, with initial weights from the config's seed."""
    runtime.use_full_float32()
    pipeline = experiment.pipeline
    keras.utils.set_random_seed(config.seed(pipeline))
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
    model = new_model(experiment)
    checkpoints.assign(model.named_weights(), checkpoint.weights, experiment.folder)
    return model


def trained_decoder(experiment: Experiment, which: str | None, fusion: Fusion | None = None) -> Any:
    """A `FoldedDecoder`, or with `fusion` a `FusedDecoder`."""
    decoder = decoder_of(trained_model(experiment, which), experiment.vocabularies.closed)
    if not fusion:
        return decoder
    most = config.serving_reader(experiment.pipeline).max_n_proposal
    return FusedDecoder(decoder, trained_model(fusion.glat, None), most, fusion.graph_constraint)
