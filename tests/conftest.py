import os

from wsgg.utils import runtime

# Compiling takes most of the tests' time. support.OPTIMIZED runs a command as users do.
os.environ["XLA_FLAGS"] = (
    "--xla_backend_optimization_level=0 --xla_cpu_opt_preset=CPU_OPT_PRESET_FAST_COMPILE "
    "--xla_cpu_parallel_codegen_split_count=1"
)
runtime.configure()
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ["OMP_NUM_THREADS"] = "1"  # Two workers share two cores, and idle threads spin.
os.environ.pop("TF_CONFIG", None)

import tensorflow as tf  # noqa: E402

# Two logical devices, for the tests of MirroredStrategy.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

# The slowest files, which start first so that the workers end together.
_SLOW = ("test_docs", "test_conformance", "test_tutorial", "test_distributed", "test_commands")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: (*_SLOW, item.path.stem).index(item.path.stem))
