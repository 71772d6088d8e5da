"""The word model's quality, held out within the train split and on the test split.

python -m tests.benchmarks.compression_quality [--main-topic-first] [--ppmd] CORPUS...
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from classify.estimators.compression.archivers import ArchiverCoder
from classify.estimators.compression.word_model import WordModel
from tests.benchmarks.compression_corpora import build_training_cores, get_main_topics, predict_best_topics, time_call
from tests.benchmarks.corpora import load_corpus


def report_quality(path, main_topic_first, ppmd):
    corpus = load_corpus(path)
    train, test = np.flatnonzero(corpus.is_train), np.flatnonzero(~corpus.is_train)
    main = get_main_topics(corpus) if main_topic_first else np.full(len(corpus.rows), -1)
    model, seconds = time_call(WordModel().fit, corpus.index[train], corpus.labels[train], main[train])
    f1 = f1_score(corpus.labels[test], model.predict(corpus.index[test]), average="macro", zero_division=0)
    print(f"{path.name}: fitted in {seconds:.1f} s, macro F1 {f1:.3f}")
    if main_topic_first:
        is_held_out_correct = model.predict_held_out_scores(range(len(train))).argmax(axis=1) == main[train]
        is_test_correct = model.decision_function(corpus.index[test]).argmax(axis=1) == main[test]
        print(f"  main topic: {is_held_out_correct.mean():.3f} held out in train, {is_test_correct.mean():.3f} in test")
        if ppmd:
            best = predict_best_topics(ArchiverCoder(corpus.index), build_training_cores(corpus, main), test[::10])
            print(f"  main topic by PPMd, every tenth test document: {np.mean(best == main[test[::10]]):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--main-topic-first", action="store_true")
    parser.add_argument("--ppmd", action="store_true", help="with main topics, try the exact method too")
    options = parser.parse_args()
    for path in options.corpora:
        report_quality(path, options.main_topic_first, options.ppmd)
