"""The ranking of wrong labels beside cleanlab's and the paper's plain lists. Needs the `benchmarks` extra.

python -m tests.benchmarks.ranking_quality CORPUS [--errors FILE] [--plant 0.03 0.3] [--plant-at-random 0.15]

FILE has an `id`, `labels` and `true_labels` for each document to use. Planted errors spoil the corpus's own labels.
A simulated assessor reads in each order until half of the errors are found; the other documents read are false alarms.
"""

import argparse
import time

import numpy as np
from cleanlab import multilabel_classification, rank
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold

from classify.estimators.ensemble.dataset import Dataset
from classify.estimators.ensemble.out_of_fold import OutOfFoldResult
from corpus.single_label import is_single_label_matrix
from formulas.learning.paper import PaperLearner
from review.ranking import ranker
from tests.benchmarks.corpora import load_corpus, load_error_file
from tests.benchmarks.ranking_errors import plant_errors, select_largest_topics

BANDS = 0, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9, 1


def score_with_rubricator(index, labels):
    dataset = Dataset.from_documents(index, labels)
    oof_result = OutOfFoldResult.from_dataset(dataset)
    return ranker.rank_label_errors(dataset, oof_result, is_single_label=is_single_label_matrix(labels)).ranking.scores


def score_with_cleanlab(index, labels, C):
    """On 5-fold logistic regression over TF-IDF of lemmas."""
    columns = np.flatnonzero((index.document_frequencies >= 2) & ~index.is_stop_word)
    features, probabilities = TfidfTransformer(sublinear_tf=True).fit_transform(index.counts[:, columns]), labels * 0.0
    is_single = (labels.sum(axis=1) == 1).all()
    for train, test in KFold(5, shuffle=True, random_state=0).split(labels):
        if is_single:
            model = LogisticRegression(alpha=1 / C, max_iter=300).fit(features[train], labels[train].argmax(axis=1))
            probabilities[np.ix_(test, model.classes_)] = model.predict_proba(features[test])
            continue
        train_features, test_features = features[train], features[test]
        for topic in np.flatnonzero(labels[train].any(axis=0)):
            model = LogisticRegression(alpha=1 / C, solver="liblinear", dual=True, tol=0.1, random_state=0)
            probabilities[test, topic] = model.fit(train_features, labels[train, topic]).predict_proba(test_features)[
                :, 1
            ]
    if is_single:
        return 1 - rank.get_label_quality_scores(labels.argmax(axis=1), probabilities)
    lists = [np.flatnonzero(row).tolist() for row in labels]
    return 1 - multilabel_classification.get_label_quality_scores(lists, probabilities)


def score_with_formulas(index, labels):
    """The false positives and negatives of the paper's formulas in no order, and then the other documents."""
    is_listed = (PaperLearner().fit(index, labels).predict(index) != labels).any(axis=1)
    return is_listed + np.random.default_rng(0).random(len(labels))


def compare_rankings(title, index, labels, y_true):
    is_wrong = (labels != y_true).any(axis=1)
    half = (is_wrong.sum() + 1) // 2
    print(f"\n{title}: {is_wrong.sum()} of {len(is_wrong)} documents are wrong")
    print(f"{'order':14}{'avg precision':>14}{'read for half':>15}{'false alarms':>14}{'CPU, s':>8}")
    orders = {
        "ours": score_with_rubricator,
        "cleanlab C=1": lambda *data: score_with_cleanlab(*data, 1),
        "cleanlab C=10": lambda *data: score_with_cleanlab(*data, 10),
        "plain lists": score_with_formulas,
    }
    scores_by_method = {}
    for name, order in orders.items():
        start = time.process_time()
        scores = scores_by_method[name] = order(index[:], labels)  # a copy of the index has nothing prepared
        seconds, precision = time.process_time() - start, average_precision_score(is_wrong, scores)
        read_count = np.searchsorted(np.cumsum(is_wrong[np.argsort(-scores, kind="stable")]), half) + 1
        print(f"{name:14}{precision:14.3f}{read_count:15}{read_count - half:14}{seconds:8.1f}", flush=True)
    print_calibration(scores_by_method["ours"], is_wrong)


def print_calibration(scores, is_wrong):
    print(f"We expect {scores.sum():.0f} wrong documents.\n{'our score':14}{'documents':>10}{'mean':>7}{'wrong':>7}")
    bands = np.digitize(scores, BANDS[1:-1])
    for band in np.unique(bands):
        in_band, name = bands == band, f"{BANDS[band]} to {BANDS[band + 1]}"
        print(f"{name:14}{in_band.sum():10}{scores[in_band].mean():7.2f}{is_wrong[in_band].mean():7.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--errors", metavar="FILE")
    parser.add_argument("--plant", type=float, nargs="+", default=[], metavar="FRACTION", help="with similar topics")
    parser.add_argument(
        "--plant-at-random", type=float, nargs="+", default=[], metavar="FRACTION", help="with any topics"
    )
    parser.add_argument("--topics", type=int, help="plant among this many of the largest topics only")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    corpus = load_corpus(options.corpus)
    if options.errors:
        compare_rankings("The file's errors", *load_error_file(corpus, options.errors))
    rows, y_true = select_largest_topics(corpus.labels, options.topics)
    for kind, fractions in (("similar", options.plant), ("random", options.plant_at_random)):
        for fraction in fractions:
            labels = plant_errors(corpus.index[rows], y_true, fraction, kind == "similar", options.seed)
            compare_rankings(f"{fraction:.0%} planted, {kind} topics", corpus.index[rows], labels, y_true)


if __name__ == "__main__":
    main()
