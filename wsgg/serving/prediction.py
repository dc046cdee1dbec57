"""From records to scene graph JSON Lines."""

import json
import pathlib
from collections.abc import Callable, Iterator, Sequence

import tensorflow as tf

from wsgg import files
from wsgg.data.batches import Proposals
from wsgg.data.reader import Reader
from wsgg.data.records import Record
from wsgg.data.scene_graphs import BoxedTriples, to_json
from wsgg.errors import UserError
from wsgg.models.base import compiled
from wsgg.models.decoder import Decoder
from wsgg.progress import counted
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.serving import outputs
from wsgg.serving.saved_model import Served
from wsgg.serving.signatures import Outputs


def open_records(model: Served, patterns: Sequence[str], task: str = "") -> Reader:
    if task == "predcls" and not model.decoder:
        raise UserError("--task=predcls needs --model_dir: an export takes no names")
    options = CaptionGraphReader(
        input_pattern=patterns,
        feature_dimensions=model.feature_dimensions,
        max_n_proposal=model.max_n_proposal,
    )
    return Reader(options, "--input_pattern", task=task)


def predict(model: Served, reader: Reader) -> Iterator[tuple[Record, BoxedTriples]]:
    def serve(proposals: Proposals) -> Outputs:
        boxes, features, counts = map(tf.constant, proposals)
        return model.serve(proposal_boxes=boxes, proposal_features=features, num_proposals=counts)

    size = 32 if len(reader) >= 8 else 1
    if model.decoder and reader.task == "predcls":
        batches = reader.decode(_with_names(model.decoder), size, model.decoder.vocabulary)
    else:
        batches = reader.decode(serve, size)
    for records, result in batches:
        yield from zip(records, outputs.by_image(result), strict=False)


def _with_names(decoder: Decoder) -> Callable[..., Outputs]:
    spec, words = decoder.model.batch_spec(), tf.constant(decoder.vocabulary.words)

    @compiled(input_signature=[spec.proposals, tf.TensorSpec([None, None], tf.int32)])
    def decode(proposals: Proposals, names: tf.Tensor) -> Outputs:
        return outputs.numeric(decoder(proposals, names).final, proposals.boxes)

    decode.get_concrete_function()  # Traced here, not by several threads at once.
    return lambda *given: outputs.with_words(decode(*given), words)


def write_graphs(model: Served, reader: Reader, path: pathlib.Path) -> None:
    """One line per record, in their order. A record with no id gets its position, from 0."""
    files.check_output(path, reader.files.paths)
    with files.writing(path) as file:
        for position, (record, triples) in enumerate(counted(predict(model, reader), len(reader))):
            image_id = record.id()
            graph = {"id": position if image_id is None else image_id, **to_json(triples)}
            file.write(json.dumps(graph, ensure_ascii=False) + "\n")
