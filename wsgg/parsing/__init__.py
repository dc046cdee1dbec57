"""From captions to text graphs."""
