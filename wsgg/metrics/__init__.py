"""Recall and grounding accuracy, in NumPy. Nothing here knows a model."""
