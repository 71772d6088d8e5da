"""The word model beside the paper's method and zstd dictionaries: time for a document and topic, and accuracy.

python -m tests.benchmarks.compression_speed ARXIV

Lemmatising is timed for none of them. The slow methods get random cores of 100 and a sample of the test split.
"""

import argparse
import sys
from compression.zstd import ZstdCompressor, ZstdDict

import numpy as np

from classify.estimators.compression.archivers import Archiver, encode_lemma_lines
from classify.estimators.compression.evaluation import sample_rows_by_topic
from classify.estimators.compression.word_model import WordModel
from tests.benchmarks.compression_corpora import build_training_cores, get_main_topics, time_call
from tests.benchmarks.corpora import load_corpus


def compute_unprimed_ppmd_lengths(core, texts):
    return Archiver().compute_code_lengths(core, texts, primed=False)


def make_zstd_coder(level):
    def lengths(core, texts):
        dictionary = ZstdDict(core, is_raw=True)
        compressor = ZstdCompressor(level, zstd_dict=dictionary.as_digested_dict)
        return [len(compressor.compress(text, ZstdCompressor.FLUSH_FRAME)) for text in texts]

    return lengths


def compare_speed(path, per_topic):
    corpus = load_corpus(path)
    main, train, test = get_main_topics(corpus), np.flatnonzero(corpus.is_train), np.flatnonzero(~corpus.is_train)
    sample = sample_rows_by_topic(main, per_topic, candidate_rows=test)
    model = WordModel().fit(corpus.index[train], corpus.labels[train], main[train])

    def score_all():
        scores = np.zeros(corpus.labels.shape, np.float32)
        scores[train] = model.predict_held_out_scores(range(len(train)))
        scores[test] = model.decision_function(corpus.index[test])
        return scores

    scores, seconds = time_call(score_all)
    our_seconds, is_correct = seconds / scores.size, scores.argmax(axis=1) == main
    print(f"{len(corpus.rows)} documents, {len(corpus.topics)} topics; the sample is {len(sample)} test documents")
    print(
        f"word model: {our_seconds * 1e6:.1f} µs, "
        f"accuracy {is_correct[sample].mean():.3f} ({is_correct[test].mean():.3f} in all test)"
    )

    cores = [b"".join(encode_lemma_lines(corpus.index, core)) for core in build_training_cores(corpus, main)]
    meets_targets = True
    for name, compute_lengths, rows, target in [
        ("PPMd, compressed from scratch", compute_unprimed_ppmd_lengths, sample, 1000),
        ("zstd, level 12", make_zstd_coder(12), test, 10),  # the most accurate level in the train split
        ("zstd, level 3", make_zstd_coder(3), test, None),
    ]:
        texts = encode_lemma_lines(corpus.index, rows)
        lengths, seconds = time_call(list, map(compute_lengths, cores, [texts] * len(cores), strict=True))
        peer_seconds, is_correct = seconds / np.size(lengths), np.argmin(lengths, axis=0) == main[rows]
        print(
            f"{name}: {peer_seconds * 1e6:.1f} µs, accuracy {is_correct[np.isin(rows, sample)].mean():.3f}"
            + (f" ({is_correct.mean():.3f} in all test)" if rows is test else "")
            + f", {peer_seconds / our_seconds:.0f} times slower"
            + (f" (target {target})" if target else "")
        )
        meets_targets &= peer_seconds / our_seconds >= (target or 0)
    return meets_targets


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--per-topic", type=int, default=8, help="documents in the sample")
    options = parser.parse_args()
    sys.exit(not compare_speed(options.corpus, options.per_topic))
