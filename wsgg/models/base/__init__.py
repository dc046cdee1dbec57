"""What the trainer, export and prediction need of a model, and what models share."""
