"""Plumbing that knows nothing of scene graphs: files, flags, progress, registries."""
