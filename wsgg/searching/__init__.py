"""Finding photos by a sentence, in their scene graphs. docs/search.md has the method."""
