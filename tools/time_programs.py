"""Times the programs of tools/write_programs.py on JAX's first device, inputs already there.

python tools/time_programs.py FOLDER
"""

import pathlib
import re
import statistics
import sys
import time

import jax
import jax.extend
import numpy as np


def random_inputs(program: str) -> dict[str, np.ndarray]:
    """Arrays of the shapes and types that its main function takes."""
    kinds, rng = {"f32": np.float32, "bf16": jax.numpy.bfloat16}, np.random.default_rng(0)
    header = program.partition("@main(")[2].partition(" -> ")[0]
    arrays = {}
    for number, tensor in enumerate(re.findall(r"tensor<(\w+)>", header)):
        *sizes, kind = tensor.split("x")
        shape = list(map(int, sizes))
        values = rng.integers(256, size=shape) if kind == "ui8" else rng.normal(0, 0.02, shape)
        arrays[f"in{number}"] = values.astype(kinds.get(kind, np.uint8))
    return arrays


def time_program(path: pathlib.Path) -> None:
    """Prints a program's time, whether it agrees with the CPU, and whether it repeats itself."""
    backend = jax.extend.backend.get_backend()
    device = backend.devices()[0]
    start = time.perf_counter()
    program = backend.compile_and_load(path.read_text(), [device])
    compilation = time.perf_counter() - start
    is_recorded = path.with_suffix(".npz").exists()
    arrays = np.load(path.with_suffix(".npz")) if is_recorded else random_inputs(path.read_text())
    inputs = [arrays[name] for name in arrays if name.startswith("in")]
    expected = [arrays[name] for name in arrays if name.startswith("out")]

    times, results = [], []
    for turn in range(100):
        # Anew each time: the step updates its weights in place.
        placed = jax.block_until_ready(jax.device_put(inputs, device, may_alias=False))
        start = time.perf_counter()
        outputs = jax.block_until_ready(program.execute(placed))
        times.append(time.perf_counter() - start)
        if turn < 10:
            results.append([np.asarray(output) for output in outputs])

    repeats = all(all(map(np.array_equal, results[0], other, strict=True)) for other in results)
    pairs = list(zip(results[0], expected, strict=False))
    close = [np.isclose(a, b, rtol=1e-4, atol=1e-5).ravel() for a, b in pairs]
    match = f"{np.concatenate(close).mean():.2%} of outputs match the CPU's" if close else "random"
    print(
        f"{path.stem} on {device.device_kind}: {1e3 * statistics.median(times):.3f} ms, "
        f"compiled in {compilation:.1f} s; {match}; bit for bit repeatable: {repeats}"
    )


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    for path in sorted(pathlib.Path(sys.argv[1]).glob("*.mlir")):
        time_program(path)
