import nbclient
import nbformat
import pytest

from tests import support


@pytest.mark.walkthrough
@support.needs_spacy
def test_the_notebook_runs_from_photos_to_an_export(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(support.ROOT))
    notebook = nbformat.read(support.ROOT / "examples/tutorial.ipynb", 4)
    nbclient.execute(notebook, cwd=support.ROOT / "examples", timeout=400)
    cells = (cell.outputs for cell in notebook.cells if cell.cell_type == "code")
    _, picture, table, found, trained, served = map(str, cells)
    assert "image/png" in picture and "predicate" in table and "coffee.jpg" in found
    assert "the starter: its first 50" in trained and "b'on'" in served
