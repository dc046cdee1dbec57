"""python -m tools.starter --visual_genome=GRAPHS --coco=CAPTIONS --factual=CSV"""

import argparse
import collections
import pathlib

import numpy as np

from wsgg.utils import runtime

runtime.configure()

import keras  # noqa: E402
import tensorflow as tf  # noqa: E402

from tools.starter import examples, sources  # noqa: E402
from wsgg import config  # noqa: E402
from wsgg.data import roles  # noqa: E402
from wsgg.data.roles import Role  # noqa: E402
from wsgg.data.vocabulary import Vocabularies, Vocabulary  # noqa: E402
from wsgg.detectors import detector  # noqa: E402
from wsgg.detectors.owl.detector import THING_QUERIES, THINGS, OwlVit  # noqa: E402
from wsgg.layers import geometry  # noqa: E402
from wsgg.layers.dropout import Dropout  # noqa: E402
from wsgg.models.open_vocabulary import pairs  # noqa: E402
from wsgg.models.open_vocabulary.model import OpenVocabularyModel  # noqa: E402
from wsgg.storage import starter  # noqa: E402

_PREDICATES = pathlib.Path(__file__).with_name("predicates.txt")  # those that it says
_COLOURS = "white black red green blue brown yellow orange pink purple gray"
_LEAST_NAME, _LEAST_PREDICATE, _LEAST_LISTED = 12, 40, 5  # uses in the data
_COMMON = 300  # uses of a name that is neither rare nor frequent
_BATCH, _RATE, _DECAY, _KEEP, _KEEP_VECTORS = 1024, 2e-3, 0.05, 0.9, 0.7


def listed(words: list[str], vectors: np.ndarray, own: roles.Roles | None = None) -> Vocabulary:
    """A vocabulary of these words, with the unknown one before them."""
    return Vocabulary(["", *words], np.pad(vectors, [(1, 0), (0, 0)]), own)


def word_lists(owl: OwlVit, known: Vocabulary, uses: collections.Counter[str]) -> Vocabularies:
    """The starter's vocabularies, with vectors in float16 to keep the package small."""
    things, colours = THINGS.read_text().splitlines(), _COLOURS.split()
    said = list(filter(known.id, _PREDICATES.read_text().splitlines()))
    own = roles.joined([*((w, Role.OBJECT) for w in things), *((w, Role.PREDICATE) for w in said)])
    vectors = np.pad(owl.name_queries(things), [(0, len(own) - len(things)), (0, 0)])
    closed = listed(list(own), vectors.astype(np.float16), own)
    none = listed([], vectors[:0])
    return dict.fromkeys(["training", "labels", "names", "predicates", "forms"], none) | {
        "closed": closed,
        "starters": known,
        "rarities": listed(things, np.log([[_COMMON / (uses[w] + 3)] for w in things])),
        "attributes": listed(colours, owl.attribute_queries(colours).astype(np.float16)),
        "people": listed([*starter.PEOPLE], closed.vectors[list(map(closed.id, starter.PEOPLE))]),
    }


def train(
    network: pairs.PairNetwork, data: examples.Pairs, vectors: np.ndarray, epochs: int
) -> None:
    """Fits the three outputs. Half of the batches are mirrored."""
    steps = epochs * (len(data.names) // _BATCH)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - steps // 10, 0.0, "rate", _RATE, steps // 10
    )
    optimizer = keras.optimizers.AdamW(rate, _DECAY)
    optimizer.build(network.trainable_weights)

    @tf.function(jit_compile=True, autograph=False)
    def learn(batch: examples.Pairs, step: tf.Tensor) -> tf.Tensor:
        mirrored = tf.gather(batch.boxes, [0, 3, 2, 1], axis=2) * [1, -1, 1, -1] + [0, 1, 0, 1]
        boxes, dropout = tf.where(step % 2 == 0, batch.boxes, mirrored), Dropout(step)
        with tf.GradientTape() as tape:
            names = network.ends(vectors, dropout, _KEEP_VECTORS).of(
                *tf.unstack(batch.names, axis=1)
            )
            seen = geometry.pair(*tf.unstack(boxes, axis=1))
            logits = network.outputs(network.state(names, seen, dropout, _KEEP))
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
                tf.maximum(batch.predicates - 1, 0), logits[:, pairs.PREDICATES]
            )
            losses *= tf.where(batch.predicates > 0, batch.weights, 0.0)
            for column, given in (pairs.RELATED, batch.related), (pairs.TELLING, batch.telling):
                errors = tf.nn.sigmoid_cross_entropy_with_logits(given[:, 0], logits[:, column])
                losses += given[:, 1] * errors
            loss = tf.reduce_mean(losses)
        optimizer.apply(tape.gradient(loss, network.trainable_weights))
        return loss

    batches = tf.data.Dataset.from_tensor_slices(data).shuffle(len(data.names), seed=0)
    for epoch in range(epochs):
        numbered = batches.batch(_BATCH, drop_remainder=True).enumerate(epoch * steps // epochs)
        losses = [learn(batch, step) for step, batch in numbered.prefetch(2)]
        print(f"epoch {epoch + 1}: loss {np.mean(losses):.4f}", flush=True)


def main() -> None:
    """Runs the tool with its arguments."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visual_genome", type=pathlib.Path, required=True, action="append")
    parser.add_argument("--coco", type=pathlib.Path, required=True)
    parser.add_argument("--factual", type=pathlib.Path, required=True)
    parser.add_argument("--output_dir", type=pathlib.Path, default=starter.PATH)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    keras.utils.set_random_seed(flags.seed)
    rng, owl = np.random.default_rng(flags.seed), detector.load()
    assert isinstance(owl, OwlVit)

    graphs = [graph for path in flags.visual_genome for graph in sources.visual_genome(path)]
    captions, phrases = list(sources.coco(flags.coco)), list(sources.factual(flags.factual))
    mentions = collections.Counter(word for triple in captions + phrases for word in triple[::2])
    own = {name for graph in graphs for name in graph.names}
    own |= {name for name, count in mentions.items() if count >= _LEAST_NAME}
    names = listed(sorted(own), owl.name_queries(sorted(own)))
    uses = collections.Counter(word for _, word, _ in captions + phrases)
    uses.update(word for graph in graphs for _, word, _ in graph.edges)
    least = dict.fromkeys(_PREDICATES.read_text().splitlines(), _LEAST_LISTED)
    known = Vocabulary(
        ["", *(w for w, n in uses.most_common() if n >= least.get(w, _LEAST_PREDICATE))]
    )

    boxed = examples.joined([examples.of_graph(graph, names, known, rng) for graph in graphs])
    told = examples.of_text(captions, True, boxed, names, known, rng)
    data = examples.joined(
        [boxed, told, examples.of_text(phrases, False, boxed, names, known, rng)]
    )
    print(f"{len(data.names)} pairs, {len(names) - 1} names, {len(known) - 1} predicates")

    pipeline = config.expand('include: ["prepared", "open_vocabulary"]', "the starter")
    for reader in config.record_readers(pipeline):
        reader.extractor = owl.identity
    model = OpenVocabularyModel(pipeline, word_lists(owl, known, mentions))
    things = model.vocabularies["closed"].vectors[model.vocabularies["closed"].may_be(Role.OBJECT)]
    model.starters.trainable = True
    model.starters.centre.trainable = False
    model.starters.centre.assign(things.astype(np.float32).mean(axis=0))
    train(model.starters, data, names.vectors, flags.epochs)

    (flags.output_dir / "pipeline.pbtxt").unlink(missing_ok=True)  # or it would be kept beside
    model.save_folder(flags.output_dir)
    if flags.output_dir == starter.PATH:
        np.save(THING_QUERIES, things)


if __name__ == "__main__":
    main()
