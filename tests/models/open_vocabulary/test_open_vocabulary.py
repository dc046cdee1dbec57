"""From captions to a trained model, its export and its fusion, on synthetic boxes."""

from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import wsgg
from tests import layouts, support
from tests.models.open_vocabulary import scenes
from wsgg import config
from wsgg.data import batches, features
from wsgg.data.word_files import WordFiles
from wsgg.layers.dropout import Dropout
from wsgg.models import experiment
from wsgg.models.base.decoder import Decoding
from wsgg.models.base.pair_decoder import NamedPairs
from wsgg.models.open_vocabulary import attributes, losses
from wsgg.models.open_vocabulary.pairs import End
from wsgg.serving import saved_model
from wsgg.storage import starter

pytestmark = support.needs_spacy
GROOM, BROWN, WHITE = [0.2, 0.4, 0.9, 0.55], [0.3, 0.5, 0.9, 0.95], [0.3, 0, 0.9, 0.45]
STABLE = [("man", GROOM), ("white horse", WHITE), ("brown horse", BROWN)]
HARBOUR = [("man", [0.3, 0.4, 0.6, 0.5]), ("boat", [0.4, 0.2, 0.8, 0.8])]
CAPTIONS = [
    "A man grooms a brown horse.",
    "Men are grooming brown horses near something.",
    "The man groomed a brown horse.",
]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Each photo has two horses, and only the colour says which one is groomed."""
    home = tmp_path_factory.mktemp("open")
    rng = np.random.default_rng(0)
    for n in range(16):
        found = scenes.features([STABLE[at] for at in rng.permutation(3)])
        features.save(home / "features", str(n), found, "")
    layouts.write_lines(home / "in.jsonl", [{"id": n, "captions": CAPTIONS} for n in range(16)])
    flags = "--captions=in.jsonl --features=features --output_dir=data --workers=1"
    support.run("prepare", *flags.split(), "--validation_images=0", cwd=home)
    return home


@pytest.fixture(scope="module")
def run(home):
    longer = "train_config { max_steps: 40 }"
    run = experiment.load(f"{home}/data/pipeline.pbtxt", f"{home}/model", [longer])
    support.train(run, validate=False, all_devices=False)
    return run


@pytest.fixture(scope="module")
def model(run):
    return run.trained_model()


@pytest.fixture(scope="module")
def export(home, model):
    saved_model.export(model.decoder(), home / "export")
    return home / "export"


def proposals(things):
    found = batches.stack([scenes.features(things)], 1, len(things) + 1)
    return tf.nest.map_structure(tf.constant, found._replace(labels=found.counts))


def test_prepare_writes_it_with_one_word_for_one_thing_and_few_steps(home):
    pipeline = config.load(home / "data/pipeline.pbtxt")
    assert config.model_name(pipeline) == "OpenVocabulary"
    assert pipeline.train_config.max_steps == 14  # 8 epochs of one batch, x the root of 3 captions
    assert sorted((home / "data/vocab.txt").read_text().splitlines()) == [
        *("brown\t48", "grooming\t48", "horse\t48", "man\t48")
    ]


def test_before_training_it_is_the_starter(run):
    new, given = run.new_model(), proposals(HARBOUR + STABLE)
    new.start_training()
    lists = []
    for decoder in (
        new.decoder(),
        experiment.load(None, str(starter.PATH)).trained_model().decoder(),
    ):
        found, words = decoder(given).final, np.array(decoder.vocabulary.words)
        lists.append([words[found.subjects], words[found.predicates], found.log_prob])
    for ours, theirs in zip(lists[0][:2], lists[1][:2], strict=True):
        assert ours[0, :10].tolist() == theirs[0, :10].tolist()
    np.testing.assert_allclose(lists[0][2][0, :10], lists[1][2][0, :10], atol=0.01)


def test_it_learns_a_new_action_on_the_right_horse_and_the_boat_stays_a_boat(export):
    model = wsgg.load(export)
    for limit in {}, {"top": 1}:
        graph = model.predict_features(*scenes.features(STABLE)[:2], **limit)
        assert graph.triples[0] == ("man", "grooming", "horse")
        man, horse = graph.objects[:2]
        assert (horse["box"], horse["attributes"]) == (pytest.approx(BROWN), ["brown"])
        assert "attributes" not in man
    (triple,) = model.predict_features(*scenes.features(HARBOUR)[:2], top=5).triples
    assert triple[::2] == ("man", "boat") and triple[1] != "grooming"


def test_its_export_takes_other_words_and_grounds_and_tells_no_paths(home, model, export):
    (home / "p.txt").write_text("grooms")
    other = wsgg.load(export, predicates_file=home / "p.txt")
    assert other.predict_features(*scenes.features(STABLE)[:2]).triples[0][1] == "grooms"
    man, horse = other.ground(support.PHOTOS / "photographer.jpg", "a man with a zebra")
    assert man.box and man.score > 0.8 and horse.box is None
    assert not any(str(home).encode() in data for data in support.contents(export).values())
    saved_model.check_replaceable(export)


def test_the_drawn_pairs_stand_for_all_pairs(model):
    batch = next(model.feed(1).batches(range(1), range(1)))[0]
    named, ends = (
        model.name_boxes(batch.proposals, Dropout()),
        model.ends(model.name_vectors, Dropout()),
    )
    drawn = losses._expected(model, ends, named, *batch, Dropout())
    rows, words = np.indices(named.logits.shape[1:]).reshape(2, -1)
    logits, seen = (each.numpy()[:, rows, words] for each in (named.logits, named.seen.logits))
    every = End.of(np.tile(words, (16, 1)), batch.proposals.boxes.numpy()[:, rows], logits, seen)
    rates = np.exp(model.relate(ends, *every.crossed(every), Dropout()).rate)
    chances = 1 / (1 + np.exp(-logits))
    exact = np.einsum("bi,bj,bij,ij->b", chances, chances, rates, rows[:, None] != rows)
    assert np.mean(drawn) == pytest.approx(exact.mean(), 0.1) and exact.mean() == pytest.approx(
        1, 0.3
    )


def test_glat_has_half_the_say_on_predicates_and_none_on_names(home):
    glat = experiment.load(None, str(support.ROOT / "tests/data/stored/improved-1/glat"))
    glat = glat.trained_model()
    (home / "both.txt").write_text("\n".join([*glat.vocabulary.predicates.words[1:], "behind"]))
    run = experiment.load(None, str(starter.PATH)).with_word_files(
        WordFiles(None, f"{home}/both.txt")
    )
    model, given = run.trained_model(), proposals(scenes.RIDER)
    alone, fused = model.decoder(), model.decoder(Decoding(glat.fused_with))
    ids = [alone.vocabulary.id(word) for word in glat.vocabulary.predicates.words[1:]]
    pair = NamedPairs(
        *tf.constant([0, alone.vocabulary.id("man"), 1, alone.vocabulary.id("horse")])[
            :, None, None
        ]
    )
    own = np.exp(alone.predicate_log_probs(given, pair))[0, 0]

    def opinion(*ends):
        logits = glat.encode(
            *tf.constant([[*ends, 2], [-1, -1, 0], [-1, -1, 1]])[:, None], Dropout()
        ).logits
        return tf.nn.softmax(logits[0, 2, glat.vocabulary.first_predicate :]).numpy()

    mixed = np.sqrt(own[ids] * opinion(*(glat.vocabulary.id(w, False) for w in ("man", "horse"))))
    mixed *= own[ids].sum() / mixed.sum()
    decoded = fused(given)
    best, before = (
        tf.nest.map_structure(lambda x: x[0, 0], t)
        for t in (decoded.final, decoded.stages["perception"])
    )
    assert (best.subjects, best.objects) == (before.subjects, before.objects) == (pair[1], pair[3])
    assert best.predicates == ids[mixed.argmax()]
    usual = np.maximum(opinion(1, 1), np.exp(-7))
    raised = mixed * np.maximum(usual[mixed.argmax()] / usual, 1) ** 0.35
    expected = np.where(mixed == mixed.max(), mixed, raised.clip(max=mixed.max() * np.exp(-0.01)))
    final = tf.nest.map_structure(np.array, decoded.final)
    same = (final.subjects == best.subjects) & (final.objects == best.objects)
    same &= final.subject_proposals == 0
    found = dict(zip(final.predicates[same], final.predicate_scores[same], strict=True))
    assert [found[word] for word in ids] == pytest.approx(expected, 1e-3) and len(ids) > 1


def test_other_features_are_refused(tmp_path):
    with pytest.raises(wsgg.UserError, match="needs OWL-ViT's features"):
        support.load(tmp_path, "model { [OpenVocabulary.ext] {} }")


def test_an_attribute_must_suit_its_name():
    things, said = ["", "grass", "bicycle", "dogs", "court"], ["", "grassy", "young", "red", "wet"]
    decoder = mock.Mock(attributes=said, trained_ids=np.array([0, 1, 2, 3, 0]))
    decoder.vocabulary.words = things
    expected = {"grassy grass": False, "wet grass": True, "young bicycle": False}
    expected |= {"young dogs": True, "wet court": False, "red court": True}
    found, words = np.array(
        [[said.index(a), things.index(b)] for a, b in map(str.split, expected)]
    ).T
    assert attributes._suits(decoder, found, words).numpy().tolist() == [*expected.values()]
