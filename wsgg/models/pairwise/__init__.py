"""The improved recipe. See docs/improved.md."""
