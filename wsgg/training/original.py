"""Reads the original's TensorFlow 1 checkpoints."""

import re

import numpy as np
import tensorflow as tf

from wsgg.models.base.model import BaseModel
from wsgg.protos.optimizer_pb2 import Optimizer
from wsgg.storage.checkpoints import Checkpoint
from wsgg.training.optimizers import initial_slots
from wsgg.utils.errors import UserError

# The original's names that aren't ours. Several are joined along their last axis.
_NAMES = {
    "edge_values/kernel": ["GNetMPNN/update_edge_values/linear/w"],
    "edge_values/bias": ["GNetMPNN/update_edge_values/linear/b"],
    "edge_scores/kernel": ["GNetMPNN/update_attention_logits/linear/w"],
    "edge_scores/bias": ["GNetMPNN/update_attention_logits/linear/b"],
    "node_keys/kernel": ["self_attention/node_keys/weights"],
    "node_queries/kernel": ["self_attention/node_queries/weights"],
    "node_states/kernel": ["node_states/weights"],
    "node_states/bias": ["node_states/biases"],
    "gru/kernel": ["gru/wz", "gru/wr", "gru/wh"],
    "gru/recurrent": ["gru/uz", "gru/ur", "gru/uh"],
    "gru/bias": ["gru/bz", "gru/br", "gru/bh"],
    "lstm/kernel": ["rnn/multi_rnn_cell/cell_0/basic_lstm_cell/kernel"],
    "lstm/bias": ["rnn/multi_rnn_cell/cell_0/basic_lstm_cell/bias"],
    "lstm_words/kernel": ["rnn_classify/kernel"],
    "lstm_words/bias": ["rnn_classify/bias"],
    "words/vectors": ["embeddings"],
    "words/entity_bias": ["bias_entity"],
    "words/attribute_bias": ["bias_attribute"],
    "words/relation_bias": ["bias_relation"],
}
_SLOTS = {"adam": "Adam", "adagrad": "Adagrad", "rmsprop": "RMSProp"}
_NOT_A_WEIGHT = re.compile(rf"global_step|beta[12]_power|.*/({'|'.join(_SLOTS.values())})(_\d)?")


def original_names(name: str) -> list[str]:
    """The original's variables that make up one of our weights, given by its path."""
    layer_and_weight = "/".join(name.split("/")[-2:])
    return _NAMES.get(layer_and_weight, [layer_and_weight])


def read_checkpoint(prefix: str, model: BaseModel, optimizer: Optimizer) -> Checkpoint:
    """The weights for `model`, and also the step and the optimizer's state if they are there.

    `prefix` is as TensorFlow names a checkpoint, or one of its files.
    """
    if not tf.io.gfile.exists(f"{prefix}.index"):
        prefix = re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", prefix)
    try:
        reader = tf.train.load_checkpoint(prefix)
        arrays = {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    except (tf.errors.OpError, ValueError, IndexError) as error:
        raise UserError(f"{prefix}: can't be read as a TensorFlow checkpoint: {error}") from error

    def refuse(problem: str) -> UserError:
        return UserError(f"{prefix}: the checkpoint is of another model: {problem}")

    def joined(name: str, suffix: str = "") -> np.ndarray:
        return np.concatenate([arrays[part + suffix] for part in original_names(name)], -1)

    variables = model.named_weights()
    trained = [name for name, variable in variables.items() if variable.trainable]
    wanted = {part for name in trained for part in original_names(name)}
    if missing := sorted(wanted - arrays.keys()):
        raise refuse(f"it lacks {missing[0]}")
    if extra := sorted(n for n in arrays.keys() - wanted if not _NOT_A_WEIGHT.fullmatch(n)):
        raise refuse(f"the config has no use for its {extra[0]}")
    weights = {name: variable.numpy() for name, variable in variables.items()}
    for name in trained:
        if (value := joined(name)).shape != weights[name].shape:
            problem = f"its {original_names(name)[0]} is {value.shape}, not {weights[name].shape}"
            if "/words/" in name:  # The original reads a vocabulary only that far.
                problem += "; end vocabulary_file at its first rare entry"
            raise refuse(problem)
        weights[name] = value

    step = int(arrays.get("global_step", 0))
    stem = _SLOTS.get(str(optimizer.WhichOneof("optimizer")))
    slots, found = {}, False
    for number, (slot, start) in enumerate(initial_slots(optimizer).items()):
        suffix = f"/{stem}_{number}" if number else f"/{stem}"
        for name in trained:
            # TensorFlow 1 kept no state for a weight that had no gradient.
            kept = original_names(name)[0] + suffix in arrays
            slots[f"{name}/{slot}"] = (
                joined(name, suffix) if kept else np.full_like(weights[name], start)
            )
            found |= kept
    return Checkpoint(step, weights, slots, updates=step) if found else Checkpoint(step, weights)
