"""Models from experiments."""

from typing import Any

import keras

from wsgg import config, runtime
from wsgg.models.cap2sg import Cap2SG
from wsgg.models.decoder import Decoder
from wsgg.models.fused import FusedDecoder
from wsgg.models.glat import Glat
from wsgg.storage import checkpoints
from wsgg.storage.experiment import Experiment, Fusion


def new_model(experiment: Experiment) -> Any:
    """A `Cap2SG` or a `Glat`, with initial weights from the config's seed."""
    runtime.use_full_float32()
    pipeline = experiment.pipeline
    keras.utils.set_random_seed(config.seed(pipeline))
    if config.is_glat(pipeline):
        return Glat(config.glat_options(pipeline), experiment.node_words)
    width = config.serving_reader(pipeline).feature_dimensions
    return Cap2SG(config.model_options(pipeline), experiment.vocabularies.training, width)


def trained_model(experiment: Experiment, which: str | None) -> Any:
    """From one of the folder's checkpoints: see `ModelFolder.load`."""
    checkpoint = experiment.folder.load(which)
    model = new_model(experiment)
    checkpoints.assign(model.named_weights(), checkpoint.weights, experiment.folder)
    return model


def trained_decoder(
    experiment: Experiment, which: str | None, fusion: Fusion | None = None
) -> Decoder:
    model, words = trained_model(experiment, which), experiment.vocabularies.closed
    if not fusion:
        return Decoder(model, words)
    most = config.serving_reader(experiment.pipeline).max_n_proposal
    return FusedDecoder(
        model, words, trained_model(fusion.glat, None), most, fusion.graph_constraint
    )
