"""From photos to proposals and their features."""
