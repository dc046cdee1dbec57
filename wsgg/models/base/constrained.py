"""Any decoder's output as one graph, as the field's models give it."""

import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.models.base.decoder import BaseDecoder, Decoded


class ConstrainedDecoder(BaseDecoder):
    """Each box has one name, and each ordered pair of boxes one predicate."""

    def __init__(self, decoder: BaseDecoder) -> None:
        self._decoder = decoder
        self.model, self.vocabulary = decoder.model, decoder.vocabulary
        self.variables, self.stages = decoder.variables, decoder.stages

    def __call__(
        self, proposals: Proposals, names: tf.Tensor | None = None, constrained: bool = True
    ) -> Decoded:
        """The inner decoder's triples under the constraint, whatever `constrained` says."""
        if names is None:
            names = tf.zeros(tf.shape(proposals.boxes)[:2], tf.int32)
        return self._decoder(proposals, names, constrained=True)

    def both(self, proposals: Proposals, names: tf.Tensor | None = None) -> list[Decoded]:
        """The same result twice, as the constraint always holds."""
        return [self(proposals, names)] * 2

    def refresh(self) -> None:
        """Lets the inner decoder catch up with the model's weights."""
        self._decoder.refresh()

    def batch_size(self, proposals: int) -> int:
        """How many images to decode at once: as many as the inner decoder takes."""
        return self._decoder.batch_size(proposals)
