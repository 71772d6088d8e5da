"""Average precision of the ranking with simulated probabilities of a user's model.

python -m tests.benchmarks.user_model_quality FILE_OF_CORPUS FILE_OF_ERRORS [--documents 6000] [--language en]

FILE_OF_ERRORS has an `id`, `labels` and `true_labels` for each document to use.
"""

import argparse

import numpy as np
from scipy import special
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

from classify.estimators.ensemble.dataset import Dataset
from classify.estimators.ensemble.meta_network import sample_rows
from classify.estimators.ensemble.out_of_fold import OutOfFoldResult
from classify.estimators.static_embeddings.registry import choose_hub_model, load_static_model
from corpus.single_label import is_single_label_matrix
from review.ranking import ranker
from tests.benchmarks.corpora import load_corpus, load_error_file


def load_dataset(corpus_path, errors_path, language, document_count):
    """Return a sample with static embeddings, and its true labels."""
    index, labels, y_true = load_error_file(load_corpus(corpus_path, language=language), errors_path)
    rows = sample_rows(len(labels), document_count)
    model = load_static_model(choose_hub_model(language), report_progress=lambda fraction: None)
    return Dataset.from_documents(index[rows], labels[rows], embeddings=model.embed_index(index[rows])), y_true[rows]


def simulate_probabilities(dataset, y_true):
    """Return (documents, topics) probabilities by the name of their model."""
    index, labels, rng = dataset.token_index, dataset.labels.toarray(), np.random.default_rng(0)
    features = TfidfTransformer(sublinear_tf=True).fit_transform(index.counts)

    def create_classifier(alpha):
        return OneVsRestClassifier(
            LogisticRegression(alpha=alpha, solver="liblinear", dual=True, tol=0.1, random_state=0)
        )

    def predict_out_of_fold(y):
        return cross_val_predict(create_classifier(0.1), features, y.astype(int), method="predict_proba")

    # Its errors are independent of the texts' words: a cell's AUC is 0.92.
    independent = special.expit(2 * (rng.normal(size=labels.shape) + 2 * y_true - 1) + special.logit(y_true.mean()))
    return {
        "given labels": predict_out_of_fold(labels),
        "true labels": predict_out_of_fold(y_true),
        "independent": independent,
        "half of rows": np.where(rng.random((len(labels), 1)) < 0.5, independent, np.nan),
        "half of topics": np.where(np.arange(labels.shape[1]) % 2, np.nan, independent),
        "random": rng.dirichlet(np.ones(labels.shape[1]), len(labels)),
        "in-sample": create_classifier(0.1).fit(features, labels.astype(int)).predict_proba(features),
    }


def print_precisions(dataset, oof_result, y_true, probabilities_by_model):
    labels = dataset.labels.toarray()
    is_wrong, is_single_label = (labels != y_true).any(axis=1), is_single_label_matrix(labels)
    for name, probabilities in {"none": None, **probabilities_by_model}.items():
        output = ranker.rank_label_errors(
            dataset, oof_result, is_single_label=is_single_label, user_probabilities=probabilities
        )
        precision = average_precision_score(is_wrong, output.ranking.scores)
        print(f"{name:16}{precision:7.3f}  {output.user_model_status}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("errors")
    parser.add_argument("--documents", type=int, default=6000, help="the size of the random sample")
    parser.add_argument("--language", default="en")
    options = parser.parse_args()
    dataset, y_true = load_dataset(options.corpus, options.errors, options.language, options.documents)
    print_precisions(dataset, OutOfFoldResult.from_dataset(dataset), y_true, simulate_probabilities(dataset, y_true))


if __name__ == "__main__":
    main()
