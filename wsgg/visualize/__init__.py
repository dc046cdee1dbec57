"""Pictures of scene graphs, and the page that shows many."""
