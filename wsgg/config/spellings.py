"""The improved recipe's other spelling, as a part of the paper's model.

`[Cap2SG.ext] { pair_options { ... } }` means `[Pairwise.ext] { ... }`. So does a `[Cap2SG.ext]`
that is merged into an improved config, which lets the recipe "prepared" serve both models.
"""

from wsgg.protos.cap2sg_pb2 import Cap2SG
from wsgg.protos.model_pb2 import Model
from wsgg.protos.pairwise_pb2 import Pairwise
from wsgg.utils.errors import UserError


def respell(base: Model, changes: Model) -> None:
    """Rewrites two model sections that are about to be merged, if they mean the improved recipe."""
    is_asked_for = changes.Extensions[Cap2SG.ext].HasField("pair_options")
    if is_asked_for or base.HasExtension(Pairwise.ext):
        _to_pairwise(changes)
    if is_asked_for:
        _to_pairwise(base)


def _to_pairwise(model: Model) -> None:
    if not model.HasExtension(Cap2SG.ext):
        return
    options = model.Extensions[Pairwise.ext]
    options.SetInParent()
    for field, value in model.Extensions[Cap2SG.ext].ListFields():
        if field.name == "pair_options":
            options.MergeFrom(value)
        elif field.name == "relation_options":
            if value.HasField("relation_max_total_size"):
                options.relation_max_total_size = value.relation_max_total_size
        elif field.name in Pairwise.DESCRIPTOR.fields_by_name and field.name != "hidden_units":
            options.MergeFrom(Pairwise(**{field.name: value}))
        else:
            raise UserError(f"config: the improved recipe has no use for Cap2SG's {field.name}")
    model.ClearExtension(Cap2SG.ext)
