"""Builds the starter model, wsgg/starter/. docs/open_vocabulary.md has its data and its method."""
