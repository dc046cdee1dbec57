"""Runs every code example of the README and the manual, on small synthetic inputs.

A page's examples run in order, in one folder. Training is cut to two steps. What would install or
download something, or needs JAX, is only checked for its names.
"""

import contextlib
import json
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from unittest import mock

import pytest

import wsgg
from tests import forked, layouts, support
from tests.frozen_graph import halves
from tools import benchmark, timing
from wsgg import config
from wsgg.config import checks
from wsgg.data import graph_lines
from wsgg.training import cluster

pytestmark = support.needs_spacy
PAGES = [support.ROOT / "README.md", *sorted(support.ROOT.glob("docs/*.md"))]
SHORT = "--override=train_config { max_steps: 2 }"
# The shell expands an example's loops and quotes, and prints its commands in place of running them.
PRINTING = """
set -e
show() { printf '%s\\0' "${TF_CONFIG:-}" "$@"; echo; }
for name in python python3 pip wsgg tensorboard tfds
do eval "$name() { show $name \\"\\$@\\"; }"; done
"""
BOXES = [[0, 0, 1, 0.5], [0, 0.5, 1, 1]]
GRAPH = {
    "objects": [{"name": "man", "box": BOXES[0]}, {"name": "horse", "box": BOXES[1]}],
    "relations": [{"subject": 0, "predicate": "riding", "object": 1}],
}


def examples(page):
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page.read_text())


def succeed(module, arguments, folder, eagerly=False):
    result = forked.run(module, arguments, folder, eagerly)
    assert result.returncode == 0, f"{module} {arguments}\n{result.stdout}{result.stderr}"


def run_benchmark(flags, folder):
    """It times training in a process of its own. Its five other commands run in forks."""
    timed = timing.command

    def command(name, *given):
        if given[0].startswith("--pipeline_proto"):
            return timed(name, *given)
        succeed(f"wsgg.{name}", given, folder)
        return timing.Run(1, [], 1)

    with (
        contextlib.chdir(folder),
        mock.patch.dict(os.environ, PYTHONPATH=str(support.ROOT)),
        mock.patch.object(timing, "command", command),
        mock.patch.object(sys, "argv", ["benchmark", *flags]),
    ):
        benchmark.main()


def run_python(arguments, folder):
    match arguments:
        case ["-m", "spacy", "download", "en_core_web_sm"]:
            pass
        case ["tools/time_programs.py", programs]:
            assert (support.ROOT / arguments[0]).exists() and any(folder.glob(f"{programs}/*.mlir"))
        case ["-m", "tools.starter", *flags]:
            succeed("tools.starter", [*flags, "--epochs=1"], folder)
            assert (folder / "starter/best.npz").stat().st_size < 5e6
        case ["-m", "wsgg.train", *flags]:
            succeed("wsgg.train", [*flags, SHORT], folder, eagerly=True)
        case ["-m", "tools.benchmark", *flags]:
            run_benchmark([*flags, "--steps=2", "--test_images=1"], folder)
        case ["-m", "tools.study_recipe", *flags]:
            succeed("tools.study_recipe", [*flags, "--seeds=1", SHORT], folder, eagerly=True)
        case ["-m", module, *flags]:
            succeed(module, flags, folder)
        case _:
            pytest.fail(f"python {arguments} isn't known to this test")


def run_shell(code, folder):
    shell = ["bash", "-c", f"{PRINTING}{code}\nshow end"]
    printed = subprocess.run(shell, cwd=folder, capture_output=True, text=True, check=True).stdout
    for command in printed.removesuffix("\0\n").split("\0\n"):
        match command.split("\0"):
            case [_, "python" | "python3", *arguments]:
                run_python(arguments, folder)
            case [_, "tfds", *arguments]:
                succeed("tensorflow_datasets.scripts.cli.main", arguments, folder)
            case [_, "wsgg", name, *arguments]:
                run_python(["-m", f"wsgg.{name}", *arguments], folder)
            case [_, "pip", "install", wanted]:
                assert wanted == "."
            case [_, "tensorboard", "--logdir", logs]:
                assert support.summaries(folder / logs / "train")["losses/total"]
            case [given, "end"] if given:
                with mock.patch.dict(os.environ, TF_CONFIG=given):
                    assert cluster.read_task().trainers > 1
            case [_, name, *_]:
                assert name == "end"


def run_examples(page, folder):
    for language, code in examples(page):
        if language == "sh":
            run_shell(code, folder)
        elif language == "python":
            (folder / "example.py").write_text(code)
            succeed("example.py", [], folder)
        elif language == "proto":
            checks.check(config.expand(code, page.name))
        elif language != "text":
            assert language == "json" and graph_lines.check(json.loads(code), page.name).relations


def write_photos(folder):
    for name in "photos", "new_photos", "new":
        (folder / name).mkdir()
    for name in "photos/0.jpg", "photos/1.jpg", "new_photos/0.jpg", "new/0.jpg", "dog.jpg":
        halves().save(folder / name)
    rows = "".join(f"{n}.jpg,A man riding a horse near a dog\n" * 5 for n in range(2))
    (folder / "captions.csv").write_text(f"image,caption\n{rows}")
    (folder / "examples").symlink_to(support.ROOT / "examples")


def write_graphs(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        layouts.write_lines(folder / name, [GRAPH | {"id": n} for n in range(8)])


def write_features(folder):
    write_graphs(folder, "graphs.jsonl")
    layouts.write_lines(folder / "more.jsonl", [GRAPH | {"id": 8}])
    for n in range(9):
        layouts.write_features(folder / f"features/{n}.npz", count=2, proposals=BOXES)
    layouts.write_vectors(folder / "glove.6B.txt")
    shutil.make_archive(folder / "glove.6B", "zip", folder, "glove.6B.txt")


def write_boxed_model(folder):
    """data/mine and logs/mine with boxed triples, as the page on data makes them."""
    write_features(folder)
    run_shell(examples(support.ROOT / "docs/data.md")[0][1], folder)


@pytest.fixture(scope="module")
def readme(tmp_path_factory):
    """The folder in which the README's commands have run."""
    folder = tmp_path_factory.mktemp("readme")
    write_photos(folder)
    run_examples(PAGES[0], folder)
    return folder


def write_inputs(page, folder, readme):
    """What a page's examples take for granted."""
    match page:
        case "captions":
            (folder / "captions.txt").write_text("A man rides a brown horse.")
        case "data":
            write_features(folder)
        case "api" | "extending":
            write_photos(folder)
            layouts.write_vectors(folder / "glove.txt")
            for name in "logs", "data":
                shutil.copytree(readme / name, folder / name)
        case "fidelity" | "performance" | "improved":
            support.write_experiment(folder)
            if page == "performance":
                succeed("wsgg.train", ["--pipeline_proto=pipeline.pbtxt", SHORT], folder, True)
        case "formats":
            write_graphs(folder, "graphs.jsonl")
            shutil.copytree(
                support.ROOT / "tests/data/stored/format-1/export", folder / "exports/vg"
            )
        case "glat":
            write_boxed_model(folder)
            write_graphs(folder, "my_graphs/train.jsonl", "my_graphs/val.jsonl", "in.jsonl")
        case "metrics":
            layouts.write_benchmark(folder, 20)
            shutil.copy(folder / "found.jsonl", folder / "predictions.jsonl")
            write_graphs(folder, "truth.jsonl")
            write_boxed_model(folder)
        case "paper":
            layouts.write_downloads(folder / "downloads", unannotated=2000)
        case "open_vocabulary":
            write_photos(folder)
            layouts.write_lines(folder / "vg.jsonl", [GRAPH | {"id": n} for n in range(600)])
            captions = {"annotations": [{"caption": "A man riding a horse"}]}
            (folder / "captions_val2017.json").write_text(json.dumps(captions))
            (folder / "train.csv").write_text('scene_graph\n"( man , ride , horse )"\n')
        case "photos" | "search":
            write_photos(folder)
        case "usage":
            support.write_experiment(folder / "data/vg")
            shutil.copy(folder / "data/vg/val.tfrecord", folder / "data/test-0")
            shutil.copytree(support.PARITY / "basic", folder / "old")
            (folder / "old/ckpts").mkdir()
            for path in folder.glob("old/model.ckpt-0.*"):
                path.rename(folder / "old/ckpts" / path.name.replace("ckpt-0", "ckpt-200000"))


def test_the_manual_shows_the_examples_as_they_are():
    shown = [code for _, code in examples(support.ROOT / "docs/extending.md")]
    for name in "my_model", "my_detector":
        code = (support.ROOT / f"examples/{name}.py").read_text()
        assert code in shown and code.count("\n") < 100


def test_the_api_page_names_what_exists():
    names = re.findall(r"`(wsgg[\w.]+)", (support.ROOT / "docs/api.md").read_text())
    assert {f"wsgg.{name}" for name in wsgg.__all__} <= set(names)
    for name in names:
        assert pkgutil.resolve_name(name) is not None


@pytest.mark.walkthrough
def test_the_readme(readme):
    graphs = list(graph_lines.read(readme / "graphs.jsonl"))
    assert len(graphs) == 3 and all(graph.relations for graph in graphs)
    assert (readme / "pictures/coffee.jpg.graph.png").exists() and (readme / "index.html").exists()


@pytest.mark.walkthrough
@pytest.mark.parametrize("page", [*filter(examples, PAGES[1:])], ids=lambda page: page.stem)
def test_the_manual(page, readme, tmp_path):
    (tmp_path / "configs").symlink_to(support.ROOT / "configs")
    write_inputs(page.stem, tmp_path, readme)
    run_examples(page, tmp_path)


def test_every_link_leads_to_a_page_and_a_heading():
    for page in *PAGES, support.ROOT / "CHANGELOG.md":
        for path, heading in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text()) if heading else []
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert not heading or heading in anchors, (page, path, heading)
