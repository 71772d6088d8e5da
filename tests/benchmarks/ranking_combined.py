"""The combined classifier beside the paper's SVM: macro F1 on the test split, time and size.

python -m tests.benchmarks.ranking_combined CORPUS... [--field all_tags]
"""

import argparse
import time

from sklearn.metrics import f1_score

from classify.estimators.ensemble.stacking import StackingEnsemble
from classify.estimators.static_embeddings.registry import choose_hub_model, load_static_model
from classify.estimators.svm import TopicSvm
from corpus.text.index import TokenIndex
from corpus.text.languages.detection import detect_language
from corpus.text.tokenizer import split_words
from tests.benchmarks.corpora import load_corpus

SINGLE_TEXTS = 50


def measure_model(model, corpus, static_model=None):
    """`static_model` is only for the ensemble."""

    def predict_labels(index):
        return model.predict(index, static_model.embed_index(index)) if static_model else model.predict(index)

    start, train_index, options = time.process_time(), corpus.index[corpus.is_train], {}
    if static_model:
        options = {
            "embeddings": static_model.embed_index(train_index),
            "topic_names": corpus.topics,
            "topic_embeddings": static_model.embed_texts(map(split_words, corpus.topics)),
        }
    model.fit(train_index, corpus.labels[corpus.is_train], **options)
    seconds = time.process_time() - start
    y_pred = predict_labels(corpus.index[~corpus.is_train])
    f1 = f1_score(corpus.labels[~corpus.is_train], y_pred, average="macro", zero_division=0)
    start = time.process_time()
    for row in corpus.rows[:SINGLE_TEXTS]:
        predict_labels(TokenIndex.from_documents([(row["title"], row["text"])], corpus.index.language))
    milliseconds_per_text = 1000 * (time.process_time() - start) / SINGLE_TEXTS
    megabytes = sum(array.nbytes for array in model.to_arrays().values()) / 1e6
    return f"macro F1 {f1:.3f}, fit {seconds:.1f} s of CPU, one text {milliseconds_per_text:.1f} ms, {megabytes:.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--field", default="labels")
    options = parser.parse_args()
    for path in options.corpora:
        corpus = load_corpus(path, options.field)
        language = detect_language([f"{row['title']} {row['text']}" for row in corpus.rows[:200]])
        if language != corpus.index.language:
            corpus.index = TokenIndex.from_documents(((row["title"], row["text"]) for row in corpus.rows), language)
        static_model = load_static_model(choose_hub_model(language), report_progress=lambda fraction: None)
        print(f"{path}, StackingEnsemble: {measure_model(StackingEnsemble(), corpus, static_model)}", flush=True)
        print(f"{path}, TopicSvm: {measure_model(TopicSvm(), corpus)}", flush=True)


if __name__ == "__main__":
    main()
