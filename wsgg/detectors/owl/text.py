"""Words as OWL-ViT's queries: the vectors that a box's feature is compared with."""

import pathlib
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
import tokenizers
from tokenizers import normalizers, pre_tokenizers

from wsgg.detectors.owl.checkpoint import Weights
from wsgg.detectors.owl.network import TextEncoder
from wsgg.utils import progress

_START, _END = "<|startoftext|>", "<|endoftext|>"
_PIECES = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"  # CLIP's
_BATCH = 256


class Texts:
    """Turns texts into unit vectors. A text is cut at the encoder's 16 tokens."""

    def __init__(self, folder: pathlib.Path) -> None:
        self._encoder = TextEncoder(Weights(folder))
        spec = tf.TensorSpec([None, None], tf.int32)
        self._encode = tf.function(self._encoder.call, [spec], autograph=False)
        self._tokenizer = _tokenizer(folder, self._encoder.positions.shape[0])

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's token ids, with those that mark its start and its end."""
        clean = [text.encode(errors="replace").decode() for text in texts]
        return [each.ids for each in self._tokenizer.encode_batch(clean)]

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """[len(texts), W]. Texts of one length go together, as padding would only cost time."""
        distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        ids = self.tokens(list(distinct))
        vectors = np.zeros((len(ids), self._encoder.projection.units), np.float32)
        order = sorted(range(len(ids)), key=lambda row: len(ids[row]))
        starts = range(0, len(order), _BATCH)
        for start in (
            progress.counted(starts, len(starts), "batches of words") if starts[8:] else starts
        ):
            rows = order[start : start + _BATCH]
            padded = [ids[row] + [0] * (len(ids[rows[-1]]) - len(ids[row])) for row in rows]
            vectors[rows] = self._encode(tf.constant(padded))
        return vectors[[distinct[text] for text in texts]]


def _tokenizer(folder: pathlib.Path, most: int) -> tokenizers.Tokenizer:
    files = (str(folder / name) for name in ("vocab.json", "merges.txt"))
    model = tokenizers.models.BPE.from_file(*files, end_of_word_suffix="</w>", unk_token=_END)
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    words = pre_tokenizers.Split(tokenizers.Regex(_PIECES), "removed", invert=True)
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, as_bytes])
    marks = [(mark, tokenizer.token_to_id(mark)) for mark in (_START, _END)]
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single=f"{_START} $A {_END}", special_tokens=marks
    )
    tokenizer.enable_truncation(most)
    return tokenizer
