"""Writes the compiled step and inference as StableHLO, with inputs and the CPU's outputs.

python -m tools.write_programs MODEL_DIR OUT [--detector]

tools/time_programs.py then runs them wherever JAX runs, with no TensorFlow.
"""

import argparse
import pathlib
from typing import Any

import numpy as np
import tensorflow as tf

from wsgg import config
from wsgg.data.batches import Proposals
from wsgg.data.reader import RecordReader
from wsgg.decoding import outputs
from wsgg.detectors.owl import checkpoint, network, published
from wsgg.models import experiment
from wsgg.models.base.model import compiled
from wsgg.training import cluster
from wsgg.training.loop import Trainer


def write_text(path: pathlib.Path, program: Any, *inputs: object) -> None:
    """Writes a compiled function as `path`.mlir."""
    text = program.experimental_get_compiler_ir(*inputs)(stage="stablehlo")
    # StableHLO has no copy, and JAX refuses MHLO's. A conversion to the same type does as well.
    path.with_suffix(".mlir").write_text(text.replace("= mhlo.copy ", "= stablehlo.convert "))


def write_detector(out: pathlib.Path) -> None:
    """The photo encoder, without its 360 MB of weights. It is then timed on random numbers."""
    weights = checkpoint.Weights(published.download())
    for precision in "bfloat16", "float32":
        encoder = network.PhotoEncoder(weights, precision)
        program = compiled(encoder.in_stages(jit_compile=False))
        for photos in 1, 16:
            pictures = tf.zeros([photos, encoder.side, encoder.side, 3], tf.uint8)
            write_text(out / f"encoder-{precision}-{photos}", program, pictures)


def write(path: pathlib.Path, function: object, variables: list, *inputs: object) -> None:
    """Writes a function as `path`.mlir, and its inputs and outputs as `path`.npz."""
    program = compiled(function)
    inputs = tf.nest.map_structure(tf.convert_to_tensor, inputs)
    write_text(path, program, *inputs)

    # The program takes its inputs, then the values of the variables that it uses.
    concrete = program.get_concrete_function(*inputs)
    by_handle = {variable.handle.ref(): variable for variable in variables}
    captured = [by_handle.get(tensor.ref(), tensor) for tensor in concrete.captured_inputs]
    arrays = {f"in{n}": v.numpy() for n, v in enumerate([*tf.nest.flatten(inputs), *captured])}
    arrays |= {f"out{n}": v.numpy() for n, v in enumerate(tf.nest.flatten(program(*inputs)))}
    np.savez_compressed(path, **arrays)


def main() -> None:
    """Runs the tool with its arguments."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_dir")
    parser.add_argument("out", type=pathlib.Path)
    parser.add_argument("--override", action="append", default=[])
    parser.add_argument("--detector", action="store_true", help="Write the photo encoder too.")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    if args.detector:
        write_detector(args.out)
    run = experiment.load(None, args.model_dir, args.override)

    trainer = Trainer(run, cluster.join(all_devices=False))
    run.folder.load().restore(trainer.model.named_weights(), run.folder)
    batches = next(trainer.batches(range(1)))
    state = [
        *(w.value for w in trainer.model.weights),
        *trainer.step.optimizer.named_slots().values(),
    ]
    write(args.out / "step", trainer.step.alone, state, batches, np.int64(0), np.int64(0), False)

    reader = RecordReader(config.reader(run.pipeline, "test_reader"), "test_reader")
    decoder = run.trained_model().decoder()
    weights = [weight.value for weight in decoder.model.weights]

    def infer(proposals: Proposals) -> dict[str, tf.Tensor]:
        return outputs.numeric(decoder.listed(proposals), proposals.boxes)

    for images in 1, 32:
        _, proposals = next(reader.decode(decoder.model.with_label_ids, images, decoder.vocabulary))
        write(args.out / f"inference-{images}", infer, [*decoder.variables, *weights], proposals)


if __name__ == "__main__":
    main()
