"""Runs a module as a program, in a fork of a process that has already imported the libraries.

Importing them takes most of a short command's time.
"""

import logging
import multiprocessing
import os
import pathlib
import runpy
import subprocess
import sys
import tempfile

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    ["tensorflow", "keras", "graph_nets", "spacy", "sng_parser", "tensorflow_datasets.core"]
)


def run(module, arguments, cwd=None, eagerly=False):
    """`eagerly` spares a run of a few steps its compiling."""
    with tempfile.NamedTemporaryFile("w+") as out, tempfile.NamedTemporaryFile("w+") as errors:
        given = module, arguments, cwd or os.getcwd(), dict(os.environ), eagerly
        process = _context.Process(target=_main, args=(*given, out.name, errors.name))
        process.start()
        process.join(240)
        process.kill()
        return subprocess.CompletedProcess(module, process.exitcode, out.read(), errors.read())


def _main(module, arguments, cwd, environment, eagerly, *outputs):
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    os.chdir(cwd)
    os.environ.update(environment, PYTHONPATH=str(pathlib.Path(__file__).parent.parent))
    # It adds a handler of its own if it is imported before a command sets logging up.
    logging.getLogger("tensorflow").handlers.clear()
    if eagerly:
        sys.modules["tensorflow"].config.run_functions_eagerly(True)
    sys.argv[1:] = map(str, arguments)
    if module.endswith(".py"):
        runpy.run_path(module, run_name="__main__")
    else:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
