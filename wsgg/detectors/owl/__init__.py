"""OWL-ViT (Minderer et al., ECCV 2022) in Keras: boxes that can be asked about any word."""
