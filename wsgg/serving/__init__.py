"""The SavedModel: its signatures, and writing and opening it."""
