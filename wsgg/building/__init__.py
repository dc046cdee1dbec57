"""From a source's images to a folder that trains: the steps of `python -m wsgg.prepare`."""
