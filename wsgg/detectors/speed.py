"""What a user may trade for a detector's speed."""

from typing import NamedTuple

PRECISIONS = FLOAT32, BFLOAT16, INT8 = "float32", "bfloat16", "int8"


class Speed(NamedTuple):
    """The flags --fast and --precision. Features made at any speed serve the same models."""

    fast: bool = False  # Photos are seen smaller, so small things are missed.
    precision: str | None = None  # one of PRECISIONS; by default the machine's fastest

    def words(self) -> list[str]:
        """What was asked for, to be recorded with the features."""
        return [*(["fast"] if self.fast else []), *filter(None, [self.precision])]
