import pytest

from tests import layouts
from wsgg.sources import formats
from wsgg.utils.errors import UserError


def captions(path):
    return [(image.id, *image.captions) for image in formats.source(path).images]


def test_a_users_format_is_asked_first_and_takes_only_its_files(tmp_path, monkeypatch):
    listed = [{"image_id": 1, "caption": "a dog", "better": "a red dog"}]
    own = layouts.write_json(tmp_path / "a.json", listed)
    other = layouts.write_json(tmp_path / "b.json", [{"image_id": 2, "caption": "a hat"}])
    assert captions(own) == [(1, "a dog")]
    monkeypatch.setattr(formats.FORMATS, "_entries", formats.FORMATS.entries())

    @formats.FORMATS.register("better")
    class Better(formats.GraphFormat):
        def recognises(self, file):
            return "better" in file.entry_keys

        def graphs(self, file):
            return (({"id": e["image_id"], "captions": [e["better"]]}, "here") for e in listed)

    assert captions(own) == [(1, "a red dog")] and captions(other) == [(2, "a hat")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"id": 1, "captions": ["a dog"]}'),
        ("a.JSON", '[{"id": 1, "captions": ["a dog"]}]'),
        ("a.ndjson", '{"id": 1, "captions": ["a dog"]}'),
        ("a.csv", '\ufeff {"id": 1, "captions": ["a dog"]}'),
        ("a", "id,caption\n1,a dog"),
    ],
)
def test_what_no_data_set_claims_is_graphs_or_a_table(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    assert captions(tmp_path / name) == [(1, "a dog")]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.csv"])
def test_a_missing_file_is_named(tmp_path, name):
    with pytest.raises(UserError, match=f"{name}: can't read"):
        captions(tmp_path / name)
