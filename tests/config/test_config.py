import pytest

from tests import support
from wsgg import config
from wsgg.config import checks
from wsgg.models import registry
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.training import optimizers
from wsgg.utils.errors import UserError

SHIPPED = sorted(support.ROOT.glob("configs/*.pbtxt"))


def changed(*overrides):
    pipeline = config.override(config.load(SHIPPED[0]), overrides)
    checks.check(pipeline)
    checks.check_training(pipeline)
    registry.MODELS.get(config.model_name(pipeline)).check(pipeline)
    return pipeline


def schedule(text):
    return f"train_config {{ learning_rate_schedule {{ {text} }} }}"


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_shipped_configs_are_valid_and_survive_saving(path, tmp_path):
    pipeline = config.load(path)
    checks.check(pipeline)
    checks.check_training(pipeline)
    (tmp_path / "saved").write_text(config.to_text(pipeline))
    assert config.load(tmp_path / "saved") == pipeline


def test_the_originals_fields_that_change_nothing_are_accepted():
    hints = "shuffle_buffer_size: 10000 interleave_cycle_length: 2 num_parallel_calls: 5"
    pipeline = changed(
        f"train_reader {{ caption_graph_reader {{ {hints} }} }}",
        support.model("detection_options { detection_feature_type: DET_FEATURE_DEFAULT }"),
    )
    assert len(config.differences(changed(), pipeline)) == 4


def test_an_override_merges_and_replaces_repeated_fields():
    pipeline = changed(
        schedule("piecewise_constant_decay { boundaries: [1, 2] values: [3, 2, 1] }"),
        schedule("piecewise_constant_decay { values: [6, 5, 4] }"),
        'train_reader { caption_graph_reader { input_pattern: "/a" input_pattern: "/b" } }',
    )
    reader = config.reader(pipeline, "train_reader")
    assert (reader.input_pattern, reader.batch_size) == (["/a", "/b"], 32)
    rates = optimizers.schedule(pipeline.train_config.learning_rate_schedule, 4)
    assert [float(rates(step)) for step in range(4)] == [6, 6, 5, 4]


@pytest.mark.parametrize(
    ("end", "max_steps", "rates"),
    [(0, 2, [4, 3, 2, 1]), (0, 8, [4, 3.5, 3, 2.5, 2, 1.5]), (2, 8, [4, 3.5, 3, 2.5, 2, 2])],
)
def test_only_a_decay_to_zero_is_stretched_over_a_longer_run(end, max_steps, rates):
    decay = f"initial_learning_rate: 4 decay_steps: 4 end_learning_rate: {end}"
    options = changed(schedule(f"polynomial_decay {{ {decay} }}")).train_config
    found = optimizers.schedule(options.learning_rate_schedule, max_steps)
    assert [float(found(step)) for step in range(len(rates))] == rates


def test_a_path_is_relative_to_the_working_directory_or_else_to_the_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = support.write_experiment(tmp_path / "data")
    (tmp_path / "train.tfrecord").touch()
    found = [config.reader(config.load(path), name).input_pattern[0] for name in config.READERS[:2]]
    assert found == [f"{tmp_path}/train.tfrecord", f"{tmp_path}/data/val.tfrecord"]


def test_includes_merge_in_order_and_unset_takes_sections_out(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a.pbtxt").write_text('include: "b.pbtxt" train_config { max_steps: 7 }')
    (tmp_path / "parts/b.pbtxt").write_text('include: "captions" seed: 2 unset: "eval_config"')
    (tmp_path / "top.pbtxt").write_text('include: ["parts/a.pbtxt", "basic"] seed: 3')
    pipeline = config.load(tmp_path / "top.pbtxt")
    model = config.model_options(pipeline)
    assert (pipeline.seed, pipeline.train_config.max_steps) == (3, 7)
    assert model.detection_options.predict_attributes and not pipeline.HasField("eval_config")
    assert not (model.HasField("linguistic_options") or model.HasField("common_sense_options"))
    assert not (pipeline.include or pipeline.unset)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('include: "top.pbtxt"', "includes itself"),
        ('include: "gone.pbtxt"', "gone.pbtxt: can't read the config that .* includes"),
        ('include: "basics"', "the recipes are basic, captions"),
        ('unset: "model.lstm"', "'model.lstm', which isn't a field"),
    ],
)
def test_bad_includes(tmp_path, text, message):
    (tmp_path / "top.pbtxt").write_text(text)
    with pytest.raises(UserError, match=message):
        config.load(tmp_path / "top.pbtxt")


def test_data_dir_wins_over_the_working_directory_and_can_be_moved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "vocab.txt").touch()
    (tmp_path / "run[1]").mkdir()
    (tmp_path / "run[1]/top.pbtxt").write_text('include: "prepared" data_dir: "."')

    def paths(pipeline):
        words = config.model_options(pipeline).preprocess_options.vocabulary_file
        return words, *config.reader(pipeline, "eval_reader").input_pattern

    pipeline = config.load(tmp_path / "run[1]/top.pbtxt")
    assert paths(pipeline) == (
        f"{tmp_path}/run[1]/vocab.txt",
        f"{tmp_path}/run[[]1]/wsgg-val.tfrecord-*",
    )
    moved = config.override(pipeline, ['data_dir: "/x"'])
    assert paths(moved) == ("/x/vocab.txt", "/x/wsgg-val.tfrecord-*")


@pytest.mark.parametrize(
    "texts",
    [
        ['include: ["improved", "prepared"]', "model { [Pairwise.ext] { temperature: 1 } }"],
        ['include: ["prepared", "improved"]', support.model("pair_options { temperature: 1 }")],
        [
            'include: "prepared"',
            support.model("pair_options { temperature: 1 }"),
            'include: "improved"',
        ],
    ],
)
def test_the_improved_recipe_in_either_spelling_and_any_order(texts):
    more = "precision: BFLOAT16 relation_options { relation_max_total_size: 7 }"
    pipeline = config.override(Pipeline(), [*texts, support.model(more)])
    options = config.model_options(pipeline)
    assert config.model_name(pipeline) == "Pairwise" and len(pipeline.model.ListFields()) == 1
    assert (options.temperature, options.relation_max_total_size, options.precision) == (1, 7, 2)
    assert options.list_more_pairs and options.preprocess_options.minimum_frequency == 5
    assert options.preprocess_options.vocabulary_file.endswith("/vocab.txt")


def test_naming_another_model_replaces_the_first_and_keeps_its_words():
    before = changed()
    after = config.override(before, ["model { [Pairwise.ext] { pair_units: 3 } }"])
    assert [field.name for field, _ in config.model_options(after).ListFields()] == [
        "preprocess_options",
        "pair_units",
    ]
    assert (
        config.model_options(after).preprocess_options
        == config.model_options(before).preprocess_options
    )


def test_differences_see_through_defaults():
    assert not config.differences(
        changed(), changed("seed: 0", support.model("weight_decay: 1e-6"))
    )
    assert config.differences(changed(), changed("seed: 0.1")) == {"seed": "0.0 -> 0.1"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train_config { max_step: 1 }", '--override:1:16 .*"max_step".*Did you mean "max_steps"'),
        ("train_config { max_steps: 0 }", "train_config.max_steps is 0; it must be above 0"),
        ("train_config { optimizer { adam { beta1: 1 } } }", "beta1 is 1.0"),
        ("eval_reader { caption_graph_reader { feature_dimensions: 3 } }", "dimensions differ"),
        ("eval_reader { caption_graph_reader { max_n_proposal: 9999 } }", "from 1 to 2048"),
        ("model { [Mine.ext] {} }", "name its module with --imports"),
        ("model { [Cap2SG.ext] {} [Glat.ext] {} }", "model has both"),
        (schedule("piecewise_constant_decay { boundaries: 1 values: 1 }"), "one more of values"),
        (schedule("polynomial_decay { initial_learning_rate: 1 }"), "decay_steps is missing"),
        (support.model("dropout_keep_prob: 0"), "model.dropout_keep_prob is 0.0"),
        (support.model("weight_decay: nan"), "weight_decay is nan"),
        (support.model("grounding_options { loss_weight: -1 }"), "loss_weight is -1.0"),
        (support.model("detection_options { num_iterations: 0 }"), "num_iterations is 0"),
        (support.model("detection_options { post_process { iou_thresh: 40 } }"), "from 0 to 1"),
        (support.model("common_sense_options { beam_size: 101 }"), "the limit is 10000"),
        (
            support.model("linguistic_options { graph_network { self_attention { n_head: 7 } } }"),
            "must divide",
        ),
        (
            support.model(
                "linguistic_options {graph_network {message_passing {use_reverse_edges: true}}}"
            ),
            "needs add_bi",
        ),
    ],
)
def test_impossible_settings(text, message):
    with pytest.raises(UserError, match=message):
        changed(text)


def test_an_empty_config():
    with pytest.raises(UserError, match="a train_reader, eval_reader or test_reader is needed"):
        checks.check(Pipeline())
