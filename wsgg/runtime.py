"""TensorFlow's settings for the commands. A user's own environment variables win."""

import os


def configure() -> None:
    """Call it before TensorFlow is imported."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # TensorFlow greets with several lines otherwise. XLA does the arithmetic, not oneDNN.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    # Otherwise tensorflow-datasets asks whether this is a Google Cloud machine.
    os.environ.setdefault("NO_GCE_CHECK", "true")
    # Pools memory. Otherwise each step maps its buffers anew, which takes a third of its time.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    # Leaves room on the GPU for an evaluator or a test job.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    flags = [
        # XLA's older CPU code generator is as fast here, and compiles the step in 0.3 GB less.
        "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters",
        # Otherwise a GPU adds in another order each time, and a resumed run goes its own way.
        "--xla_gpu_deterministic_ops=true",
    ]
    os.environ["XLA_FLAGS"] = " ".join([*flags, os.environ.get("XLA_FLAGS", "")])


def use_full_float32() -> None:
    """On a GPU TensorFlow would round factors to 10 bits, which changes triples for little gain."""
    import tensorflow as tf

    tf.config.experimental.enable_tensor_float_32_execution(False)
