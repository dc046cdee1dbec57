import os

from wsgg.utils import runtime

# Compiling takes most of the tests' time. support.OPTIMIZED runs a command as users do.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
runtime.configure()
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ.pop("TF_CONFIG", None)

import tensorflow as tf  # noqa: E402

# Two logical devices, for the tests of MirroredStrategy.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
