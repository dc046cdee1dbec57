"""The public data sets, for tensorflow-datasets. Importing this registers them as "wsgg"."""

from wsgg.datasets.builder import Wsgg

__all__ = ["Wsgg"]
