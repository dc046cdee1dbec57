"""The models that a config can name. docs/extending.md shows how to add one."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from wsgg.protos import model_pb2, pairwise_pb2
from wsgg.utils.registry import Registry

if TYPE_CHECKING:
    from wsgg.models.base.model import BaseModel

MODELS: Registry[type[BaseModel]] = Registry(
    "model",
    [f"wsgg.models.{name}.model" for name in ("open_vocabulary", "cap2sg", "pairwise", "glat")],
)
# What a model is for, which decides the commands that take it.
GENERATOR, CORRECTOR = "scene graph generator", "GLAT model"

_Field = descriptor_pb2.FieldDescriptorProto
_TYPES = {bool: "TYPE_BOOL", int: "TYPE_INT32", float: "TYPE_FLOAT", str: "TYPE_STRING"}
# What GraphGenerator and PairDecoder read. pairwise.proto says what they mean.
_SHARED_FIELDS = (
    *("preprocess_options", "parse_attribute_in_training", "parse_attribute_in_evaluation"),
    *("candidates", "relation_max_total_size", "list_more_pairs"),
)


def register[ModelClass: type[BaseModel]](options: Any) -> Callable[[ModelClass], ModelClass]:
    """A class decorator: configs with `model { [<options' name>.ext] { } }` mean this model.

    `options` is a proto message class that extends `Model`, or comes from `define_options`.
    """

    def add(model_class: ModelClass) -> ModelClass:
        import keras  # Late: this module is imported before a config is checked.

        name = options.DESCRIPTOR.name
        keras.saving.register_keras_serializable("wsgg", f"{name}Model")(model_class)
        MODELS.register(name)(model_class)
        return model_class

    return add


def define_options(name: str, **defaults: bool | int | float | str) -> Any:
    """A generator's options as a proto message class, for those who want no .proto file.

    Each keyword becomes a field with that default. The fields that generators share are added.
    """
    pool, extended = descriptor_pool.Default(), model_pb2.Model.DESCRIPTOR
    file = descriptor_pb2.FileDescriptorProto(name=f"{name}.proto", dependency=[extended.file.name])
    message = file.message_type.add(name=name)
    ours = descriptor_pb2.DescriptorProto()
    pairwise_pb2.Pairwise.DESCRIPTOR.CopyToProto(ours)
    message.field.extend(f for f in ours.field if f.name in set(_SHARED_FIELDS) - set(defaults))
    for number, (field, value) in enumerate(defaults.items(), 100):
        text = str(value).lower() if isinstance(value, bool) else str(value)
        kind = _Field.Type.Value(_TYPES[type(value)])
        message.field.add(name=field, number=number, type=kind, default_value=text)
    # Configs are only ever text, so any free number will do.
    taken = {each.full_name: each.number for each in pool.FindAllExtensions(extended)}
    number = taken.get(f"{name}.ext") or max([2000, *taken.values()]) + 1
    message.extension.add(name="ext", number=number, extendee=".Model", type_name=f".{name}")
    pool.Add(file)
    return message_factory.GetMessageClassesForFiles([file.name], pool)[name]
