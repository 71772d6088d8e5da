"""Hashed character n-grams of a text's words. They match the compounds and derived words that stemming misses."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from corpus.text.array_utils import concatenate_ranges
from corpus.text.index import TokenIndex
from corpus.text.tokenizer import FIRST_IDEOGRAPH

BUCKET_COUNT = 1 << 18
_NGRAM_LENGTHS = range(2, 5)  # including the boundaries of a word
_MAX_TOKENS = 200  # from the start of each text
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_BOUNDARY = " "


def count_character_ngrams(index: TokenIndex) -> sparse.csr_array:
    """(documents, `BUCKET_COUNT`) float32: 1 + log of each n-gram's count. Stop words are omitted."""
    lengths = np.minimum(index.lengths, _MAX_TOKENS)
    tokens = index.tokens[concatenate_ranges(index.starts[:-1], lengths)]
    rows, is_content = np.repeat(np.arange(len(index)), lengths), ~index.is_stop_word[tokens]
    key_ids, columns = np.unique(tokens[is_content], return_inverse=True)
    entries = np.ones(len(columns), np.float32), (rows[is_content], columns)
    word_counts = sparse.csr_array(entries, shape=(len(index), len(key_ids)))
    counts = word_counts @ _hash_ngrams([index.vocabulary[key_id] for key_id in key_ids.tolist()])
    counts.data = 1 + np.log(counts.data)
    return counts


def _hash_ngrams(words: Sequence[str]) -> sparse.csr_array:
    """(words, `BUCKET_COUNT`) counts."""
    text = "".join(f"{_BOUNDARY}{word}{_BOUNDARY}" for word in words)
    characters = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.uint64)
    word_rows = np.repeat(np.arange(len(words)), [len(word) + 2 for word in words])
    hashes, is_ideograph = characters * _HASH_MULTIPLIER, characters >= FIRST_IDEOGRAPH
    rows, ngram_hashes = [word_rows[is_ideograph]], [hashes[is_ideograph]]
    for length in _NGRAM_LENGTHS:
        hashes = (hashes[:-1] + characters[length - 1 :]) * _HASH_MULTIPLIER
        is_within_word = word_rows[: len(hashes)] == word_rows[length - 1 :]
        rows.append(word_rows[: len(hashes)][is_within_word])
        ngram_hashes.append(hashes[is_within_word])
    coordinates = np.concatenate(rows), (np.concatenate(ngram_hashes) >> np.uint64(40)).astype(np.int64) % BUCKET_COUNT
    return sparse.csr_array((np.ones(len(coordinates[0]), np.float32), coordinates), shape=(len(words), BUCKET_COUNT))
