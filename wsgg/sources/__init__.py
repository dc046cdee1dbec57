"""Readers of caption files and data sets. Each yields `image.Image`s."""
