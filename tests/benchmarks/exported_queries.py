"""Agreement between learned formulas and their exported queries, in real search engines.

.ci/try-opensearch python -m tests.benchmarks.exported_queries reuters.jsonl.gz [--language en]

Formulas are learned and translated on the train split, and the engines search the test split. The agreement is the mean
over topics of the F1 between the engine's matches and the formula's. PostgreSQL needs TEST_DATABASE_URL.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from formulas.dialects.form_index import FormIndex
from formulas.dialects.registry import DIALECTS
from formulas.dialects.translator import FormulaTranslator
from formulas.language.evaluator import match_formula
from formulas.learning.concise import ConciseLearner
from tests.benchmarks.corpora import load_corpus
from tests.support.search_engines import is_engine_available, open_engine


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--language", default="en")
    arguments = parser.parse_args()
    corpus = load_corpus(arguments.corpus, language=arguments.language)
    is_train, documents = corpus.is_train, [(row["title"], row["text"]) for row in corpus.rows]
    train_documents, test_documents = ([documents[row] for row in mask.nonzero()[0]] for mask in (is_train, ~is_train))
    train_index, test_index, test_labels = corpus.index[is_train], corpus.index[~is_train], corpus.labels[~is_train]
    form_index = FormIndex(train_index, train_documents)
    formulas_by_learner = {
        name: ConciseLearner(portable=name == "portable").fit(train_index, corpus.labels[is_train]).formulas_
        for name in ("portable", "concise")
    }
    for dialect_name in filter(is_engine_available, DIALECTS):
        with open_engine(dialect_name, test_documents) as search_documents:
            for learner_name, formulas in formulas_by_learner.items():
                start_time, translator = time.process_time(), FormulaTranslator(DIALECTS[dialect_name], form_index)
                queries = [translator.translate_formula(formula).query for formula in formulas]
                duration = time.process_time() - start_time
                expected = np.column_stack([match_formula(formula, test_index) for formula in formulas])
                actual = np.zeros_like(expected)
                for column, query in enumerate(queries):
                    actual[list(search_documents(query)), column] = True
                agreement = f1_score(expected, actual, average="macro", zero_division=np.nan)
                scores = [f1_score(test_labels, mask, average="macro", zero_division=0) for mask in (expected, actual)]
                print(
                    f"{dialect_name}, {learner_name}: agreement {agreement:.3f}, macro F1 {scores[0]:.3f} as formulas "
                    f"and {scores[1]:.3f} as queries, translated in {duration:.1f} s of CPU time",
                    flush=True,
                )


if __name__ == "__main__":
    main()
