"""The formula paper's Table 3: test macro F1 of the SVM, the frozen encoder and the formulas.

python -m tests.benchmarks.encoder_table habr.jsonl.gz [--thesaurus wiktionary-ru.tsv] [--model NAME]

The embeddings are cached, so only the first call is slow.
"""

import argparse
from pathlib import Path

from sklearn.metrics import f1_score

from classify.estimators.encoder.heads import LinearHeads
from classify.estimators.svm import TopicSvm
from corpus.thesaurus.readers.detection import read_thesaurus
from formulas.learning.concise import ConciseLearner
from formulas.learning.paper import PaperLearner
from tests.benchmarks.corpora import load_corpus
from tests.benchmarks.encoder_vectors import add_options, load_embeddings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--thesaurus", action="append", default=[], type=Path, help="a file, or a directory of files")
    options = parser.parse_args()
    corpus = load_corpus(options.corpus)
    train, test = corpus.is_train, ~corpus.is_train

    def print_f1(title, learner, documents):
        y_pred = learner.fit(documents[train], corpus.labels[train]).predict(documents[test])
        print(f"{f1_score(corpus.labels[test], y_pred, average='macro', zero_division=0):.3f}  {title}", flush=True)

    print_f1("SVM", TopicSvm(), corpus.index)
    print_f1(f"encoder, {options.model}", LinearHeads(), load_embeddings(corpus.rows, options))
    thesauri = {"no thesaurus": None} | {path.name: read_thesaurus([path]) for path in options.thesaurus}
    for title, learner in {"the paper's formulas": PaperLearner, "concise formulas": ConciseLearner}.items():
        for name, thesaurus in thesauri.items():
            print_f1(f"{title}, {name}", learner(thesaurus=thesaurus), corpus.index)


if __name__ == "__main__":
    main()
