"""Fills the names and predicates given as [MASK], and corrects scored ones, with GLAT.

python -m wsgg.refine --model_dir=GLAT --graphs=in.jsonl --output=out.jsonl
"""

from wsgg.converting import writers
from wsgg.models import experiment, registry
from wsgg.sources import formats
from wsgg.utils import cli, files, progress, remote

cli.uses(__name__, cli.MODEL_DIR, cli.CHECKPOINT, cli.GRAPHS, cli.OUTPUT)


def main() -> None:
    """Runs the command with its flags."""
    path, output = (remote.as_path(cli.required(flag)) for flag in (cli.GRAPHS, cli.OUTPUT))
    cli.begin(f"Refining {path}")
    run = experiment.load(None, cli.required(cli.MODEL_DIR), kind=registry.CORRECTOR)
    files.check_outputs([output], [path, *run.folder.own_files()])
    from wsgg.models.glat.refinement import Refinement

    refine, count = Refinement(run.trained_model(cli.CHECKPOINT.value)), 0
    with writers.writing(output) as add:
        for fields in progress.counted(refine(formats.graphs(path)), unit="graphs"):
            add(fields)
            count += 1
    print(
        f"Wrote {count} graphs to {output}: filled {refine.filled} words, changed "
        f"{refine.changed}, and left alone {refine.unknown} that GLAT doesn't know"
    )


if __name__ == "__main__":
    cli.run(main)
