"""The model that starts from an open-vocabulary detector. See docs/open_vocabulary.md."""
