"""TensorFlow's settings, for the commands and for the Python API. A user's own variables win."""

import contextlib
import os
import random
import sys
import threading
from collections.abc import Iterator

_DEFAULTS = {
    "TF_CPP_MIN_LOG_LEVEL": "3",  # TensorFlow greets with several lines otherwise.
    "TF_ENABLE_ONEDNN_OPTS": "0",  # It has a greeting of its own, and XLA does the arithmetic.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # Leaves room on the GPU for a detector or a test job.
}
_lock, _undo, _calls = threading.Lock(), contextlib.ExitStack(), 0


def configure() -> None:
    """Sets TensorFlow up for a command, which has the process to itself. Call it first."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    # Otherwise tensorflow-datasets asks whether this is a Google Cloud machine.
    os.environ.setdefault("NO_GCE_CHECK", "true")
    # Pools memory. Otherwise each step maps its buffers anew, which takes a third of its time.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    flags = [
        # XLA's older CPU code generator is as fast here, and compiles the step in 0.3 GB less.
        "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters",
        # Otherwise a GPU adds in another order each time, and a resumed run goes its own way.
        "--xla_gpu_deterministic_ops=true",
    ]
    os.environ["XLA_FLAGS"] = " ".join([*flags, os.environ.get("XLA_FLAGS", "")])


@contextlib.contextmanager
def as_guest() -> Iterator[None]:
    """Applies our settings during a call of the API, and brings the caller's back after it.

    TensorFlow reads the environment once, so a program that has started it keeps what it chose.
    """
    global _calls
    with _lock:
        if not _calls:  # Of calls in several threads, the first sets and the last restores.
            _undo.push(_borrowed_settings())
        _calls += 1
    try:
        yield
    finally:
        with _lock:
            _calls -= 1
            if not _calls:
                _undo.close()


@contextlib.contextmanager
def keeping_random_state() -> Iterator[None]:
    """Restores Python's and NumPy's global generators, which building a model draws from."""
    import numpy as np

    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def without_pytorch() -> None:
    """For a process that only parses. spaCy would otherwise take seconds to import it, unused."""
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]


def use_full_float32() -> None:
    """Stops a GPU from rounding factors to 10 bits, which changes triples for little gain."""
    import tensorflow as tf

    tf.config.experimental.enable_tensor_float_32_execution(False)


def _borrowed_settings() -> contextlib.ExitStack:
    """Applies the API's settings. Closing the result brings back the caller's."""
    with contextlib.ExitStack() as undo:
        for name in _DEFAULTS.keys() - os.environ.keys():
            os.environ[name] = _DEFAULTS[name]
            undo.callback(os.environ.pop, name, None)
        import tensorflow as tf

        was_on = tf.config.experimental.tensor_float_32_execution_enabled()
        undo.callback(tf.config.experimental.enable_tensor_float_32_execution, was_on)
        use_full_float32()
        return undo.pop_all()
