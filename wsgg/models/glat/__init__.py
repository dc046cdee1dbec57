"""GLAT, which corrects scene graphs by commonsense. See docs/glat.md."""
