"""Writes the near words of search: everyday names that OWL-ViT's text encoder finds alike.

python -m tools.near_words --coco=CAPTIONS --factual=CSV
"""

import argparse
import collections
import pathlib

import numpy as np

from tools.starter import sources
from wsgg.detectors import detector
from wsgg.detectors.owl.detector import OwlVit
from wsgg.searching import likeness

_LEAST_USES, _NEIGHBOURS, _LEAST_COSINE = 2, 4, 0.45


def main() -> None:
    """Runs the tool with its arguments."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coco", type=pathlib.Path, required=True)
    parser.add_argument("--factual", type=pathlib.Path, required=True)
    parser.add_argument("--output", type=pathlib.Path, default=likeness.NEAR)
    flags, owl = parser.parse_args(), detector.load()
    assert isinstance(owl, OwlVit)
    triples = [*sources.coco(flags.coco), *sources.factual(flags.factual)]
    uses = collections.Counter(name for triple in triples for name in triple[::2])
    used = (name for name, count in uses.items() if count >= _LEAST_USES and name.isalpha())
    words = sorted({*owl.things[0], *used})
    vectors = owl.name_queries(words)
    vectors -= vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors @ vectors.T - np.eye(len(words))
    # Each word's nearest of all, and its nearest of those that the starter says.
    is_said, pairs = np.isin(words, owl.things[0]), set()
    for row, own in enumerate(cosines):
        nearest = [*np.argsort(-own)[:_NEIGHBOURS], *np.argsort(-own * is_said)[:_NEIGHBOURS]]
        pairs |= {(min(row, n), max(row, n)) for n in nearest if own[n] >= _LEAST_COSINE}
    lines = (f"{words[a]}\t{words[b]}\t{cosines[a, b]:.2f}\n" for a, b in sorted(pairs))
    flags.output.write_text("".join(lines))


if __name__ == "__main__":
    main()
