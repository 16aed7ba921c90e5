#!/usr/bin/env python3
"""Embeds WordNet's definitions, and a question, for semantic-search.scm and answer-question.scm.

    pip install numpy onnxruntime 'tokenizers>=1' huggingface_hub
    examples/embed-glosses.py FOLDER QUESTION

Reads FOLDER/glosses.tsv, which scripts/make-wordnet.py writes. Writes FOLDER/question.npy, and
FOLDER/glosses.npy unless it is there. The model is Sentence Transformers' all-MiniLM-L6-v2
(Apache-2.0), in Xenova's ONNX export, from the Hugging Face Hub.
"""

import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import Padding, Tokenizer, Truncation

MODEL = "Xenova/all-MiniLM-L6-v2"
BATCH = 128


def embed(texts: list[str]) -> np.ndarray:
    """The mean of each text's token vectors, with a length of 1."""
    settings = Tokenizer.from_pretrained(MODEL)
    settings.truncation, settings.padding = Truncation(max_length=256), Padding()
    tokenizer = settings.compile()
    model = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    vectors = np.empty((len(texts), 384), np.float32)
    # Texts of like length need little padding.
    order = np.argsort([len(text) for text in texts])
    for start in range(0, len(texts), BATCH):
        rows = order[start : start + BATCH]
        batch = tokenizer.encode_batch([texts[row] for row in rows])
        ids, mask = np.array([[it.ids, it.attention_mask] for it in batch], np.int64).swapaxes(0, 1)
        tokens = model.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        vectors[rows] = np.einsum("btd,bt->bd", tokens, mask.astype(np.float32))
        print(f"\r{start + len(rows)} of {len(texts)}", end="", file=sys.stderr)
    print(file=sys.stderr)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    np.save(folder / "question.npy", embed([sys.argv[2]])[0])
    if not (folder / "glosses.npy").exists():
        lines = (folder / "glosses.tsv").read_text(encoding="utf-8").splitlines()
        np.save(folder / "glosses.npy", embed([line.partition("\t")[2] for line in lines]))
