import numpy as np
import pytest
from scipy import sparse

from classify.estimators.few_shot.acquisition import build_labelling_queue
from classify.estimators.few_shot.classifier import FewShotClassifier
from classify.estimators.few_shot.features import DocumentFeatures
from classify.estimators.few_shot.inputs import PartialLabels
from corpus.text.index import TokenIndex
from tests.support.few_shot import CODES, NAMES, TOPIC_COUNT, describe_topics, generate_archive


@pytest.fixture(scope="module", params=[True, False], ids=["single-label", "multi-label"])
def archive(request):
    return generate_archive(request.param)


def test_names_suffice_without_embeddings(archive):
    """A name occurs in only 40% of its topic's documents."""
    assert archive.compute_f1(archive.fit_classifier(describe_topics(NAMES))) > 0.8


def test_guidelines_count_as_names_do(archive):
    guidelines = [f"About t{topic}w1 and t{topic}w2." for topic in range(TOPIC_COUNT)]
    assert archive.compute_f1(archive.fit_classifier(describe_topics(CODES, guidelines=guidelines))) > 0.8


def test_formulas_count_as_names_do(archive):
    matches = sparse.csc_array(archive.index.counts[:, archive.index.find_words(NAMES)], dtype=bool)
    assert archive.compute_f1(archive.fit_classifier(describe_topics(CODES, formula_matches=matches))) > 0.8


@pytest.mark.parametrize("single_label", [False, True])
def test_names_in_another_language_act_through_embeddings(single_label):
    archive = generate_archive(single_label, use_embeddings=True)
    model = archive.fit_classifier(describe_topics(CODES, embeddings=archive.topic_embeddings))
    assert archive.compute_f1(model) > 0.8


@pytest.mark.parametrize("single_label", [False, True])
def test_labels_override_misleading_names(single_label):
    archive = generate_archive(single_label, use_embeddings=True)
    descriptions = describe_topics(NAMES[::-1], embeddings=archive.topic_embeddings[::-1])
    assert archive.compute_f1(archive.fit_classifier(descriptions, archive.reveal_labels(range(60)))) > 0.9


def test_topic_without_labels_is_predicted_from_its_name(archive):
    rows = np.flatnonzero(~archive.y_true[:30, 0])
    model = archive.fit_classifier(describe_topics(NAMES), archive.reveal_labels(rows))
    y_pred = model.decode_labels(model.predict_proba(archive.features))
    assert y_pred[archive.y_true[:, 0], 0].mean() > 0.5


def test_labelled_documents_are_no_negatives_of_an_incomplete_topic():
    archive, is_complete = generate_archive(single_label=False), np.arange(TOPIC_COUNT) > 0
    labels = archive.reveal_labels(range(300))._replace(positive=sparse.csr_array(archive.y_true * is_complete))
    labels = labels.exclude_rows(np.arange(300, 600))
    means = [
        archive.fit_classifier(describe_topics(NAMES), labels._replace(is_complete=mask))
        .predict_proba(archive.features)[archive.y_true[:, 0], 0]
        .mean()
        for mask in (None, is_complete)
    ]
    assert means[0] < 0.1 < 0.4 < means[1]


def test_few_rejections_are_kept_among_many_positives():
    archive = generate_archive(size=6000)
    is_rejected, is_accepted = archive.y_true[:, 0] & (np.arange(6000) < 60), ~archive.y_true[:, 0]
    positive, negative = (sparse.csc_array(mask[:, None]) for mask in (is_accepted, is_rejected))
    labels = PartialLabels(positive, negative, np.zeros(6000, bool))
    model = FewShotClassifier.from_labels(archive.features, describe_topics(["other"]), labels, single_label=False)
    probabilities = model.predict_proba(archive.features)[:, 0]
    assert probabilities[~is_accepted].mean() < 0.5 < 0.95 < probabilities[is_accepted].mean()


def test_labels_of_another_shape_are_refused(archive):
    with pytest.raises(ValueError, match="600 documents and 2 topics"):
        archive.fit_classifier(describe_topics(NAMES[:2]))


def test_labels_teach_topics_with_meaningless_names(archive):
    model = archive.fit_classifier(describe_topics(CODES), archive.reveal_labels(range(60)))
    assert archive.compute_f1(model) > 0.9


@pytest.mark.parametrize("use_embeddings", [False, True])
def test_stored_model_predicts_new_texts_identically(use_embeddings):
    archive = generate_archive(use_embeddings=use_embeddings)
    model = archive.fit_classifier(describe_topics(NAMES), archive.reveal_labels(range(20)))
    loaded = FewShotClassifier.from_arrays(model.to_arrays())
    assert loaded.uses_embeddings == use_embeddings
    probabilities = loaded.predict_texts(archive.index, archive.embeddings)
    assert probabilities.dtype == np.float32
    np.testing.assert_allclose(probabilities, model.predict_proba(archive.features), atol=1e-5)


@pytest.mark.parametrize("single_label", [False, True])
@pytest.mark.parametrize("use_embeddings", [False, True])
@pytest.mark.parametrize("topic_count", [1, 2])
@pytest.mark.parametrize("texts", [[""], ["wheat"], ["", "the", "the"], ["wheat rose"] * 3, ["wheat", "ship"]])
@pytest.mark.parametrize("label_count", [0, 1])
@pytest.mark.filterwarnings("error")
def test_degenerate_collections_give_valid_probabilities(texts, topic_count, use_embeddings, single_label, label_count):
    shape, embeddings = (len(texts), topic_count), np.ones((len(texts), 4), np.float16) if use_embeddings else None
    features = DocumentFeatures.from_index(TokenIndex.from_documents(texts), embeddings)
    is_labelled = np.arange(len(texts)) < label_count
    positive = sparse.csc_array(is_labelled[:, None] & (np.arange(topic_count) == 0))
    labels = PartialLabels(positive, sparse.csc_array(shape, dtype=bool), is_labelled)
    descriptions = describe_topics(["wheat", ""][:topic_count], formula_matches=sparse.csc_array(np.ones(shape, bool)))
    model = FewShotClassifier.from_labels(features, descriptions, labels, single_label=single_label)
    probabilities = model.predict_proba(features)
    assert probabilities.shape == shape and ((probabilities >= 0) & (probabilities <= 1)).all()
    queue = build_labelling_queue(model, features, labels, ~is_labelled)
    assert sorted(queue.rows) == list(range(label_count, len(texts)))
