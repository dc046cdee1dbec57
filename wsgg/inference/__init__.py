"""A loaded model on photos and on records, and the writing of its graphs."""
