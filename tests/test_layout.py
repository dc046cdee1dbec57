"""The package's layers, as docs/architecture.md draws them."""

import ast
import collections
import re

from tests import support

# A package imports only from those after it.
LAYERS = [
    *("demo", "training", "inference", "serving", "models", "datasets", "building", "detectors"),
    *(
        "searching",
        "converting",
        "visualize",
        "metrics",
        "sources",
        "storage",
        "decoding",
        "layers",
        "parsing",
        "data",
    ),
    *("config", "protos", "utils"),
]
PACKAGE = support.ROOT / "wsgg"
SOURCES = [path for path in PACKAGE.rglob("*.py") if not path.name.endswith("_pb2.py")]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("wsgg"):
            yield from (f"{node.module}.{alias.name}".split(".")[1:] for alias in node.names)


def test_imports_point_down_and_only_its_own_package_knows_a_model():
    models = {"open_vocabulary", "cap2sg", "pairwise", "glat"}
    for path in SOURCES:
        own = path.relative_to(PACKAGE).parts
        for target in imports(path) if len(own) > 1 else ():
            assert LAYERS.index(target[0]) >= LAYERS.index(own[0]), (path, target)
            if target[0] == "models" and target[1] in models:
                assert own[:2] == tuple(target[:2]), (path, target)


def test_the_top_level_has_only_commands_and_the_api():
    others = [path.name for path in PACKAGE.glob("*.py") if "cli.run(main)" not in path.read_text()]
    assert sorted(others) == ["__init__.py", "__main__.py", "api.py"]


def test_no_two_public_classes_share_a_name():
    names = (re.findall(r"(?m)^class ([A-Z]\w*)", path.read_text()) for path in SOURCES)
    counts = collections.Counter(name for own in names for name in own)
    assert counts.most_common(1)[0][1] == 1, counts.most_common(3)
