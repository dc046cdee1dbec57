"""From photos to proposals: boxes, with a feature vector each."""
