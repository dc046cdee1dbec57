"""Any decoder's output as one graph, as the field's models give it."""

import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.models.base.decoder import Decoded, DecoderWrapper


class ConstrainedDecoder(DecoderWrapper):
    """Each box has one name, and each ordered pair of boxes one predicate."""

    def __call__(
        self, proposals: Proposals, names: tf.Tensor | None = None, constrained: bool = True
    ) -> Decoded:
        """The inner decoder's triples under the constraint, whatever `constrained` says."""
        if names is None:
            names = tf.zeros(tf.shape(proposals.boxes)[:2], tf.int32)
        return self.inner(proposals, names, constrained=True)

    def both(self, proposals: Proposals, names: tf.Tensor | None = None) -> list[Decoded]:
        """The same result twice, as the constraint always holds."""
        return [self(proposals, names)] * 2
