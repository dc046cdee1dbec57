"""Times the programs of tools/write_programs.py on JAX's first device, inputs already there.

python tools/time_programs.py FOLDER
"""

import pathlib
import statistics
import sys
import time

import jax
import jax.extend
import numpy as np


def time_program(path: pathlib.Path) -> None:
    """Prints a program's time, whether it agrees with the CPU, and whether it repeats itself."""
    backend = jax.extend.backend.get_backend()
    device = backend.devices()[0]
    start = time.perf_counter()
    program = backend.compile_and_load(path.read_text(), [device])
    compilation = time.perf_counter() - start
    arrays = np.load(path.with_suffix(".npz"))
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

    repeats = all(all(map(np.array_equal, results[0], other)) for other in results)
    pairs = list(zip(results[0], expected, strict=False))
    close = np.concatenate([np.isclose(a, b, rtol=1e-4, atol=1e-5).ravel() for a, b in pairs])
    print(
        f"{path.stem} on {device.device_kind}: {1e3 * statistics.median(times):.3f} ms, "
        f"compiled in {compilation:.1f} s; {close.mean():.2%} of outputs match TensorFlow's on a "
        f"CPU; bit for bit repeatable: {repeats}"
    )


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    for path in sorted(pathlib.Path(sys.argv[1]).glob("*.mlir")):
        time_program(path)
