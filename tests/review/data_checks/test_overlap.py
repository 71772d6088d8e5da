import numpy as np

from corpus.text.index import TokenIndex
from review.data_checks.overlap import find_split_overlap

TEXT = "one two three four five six seven eight nine"


def list_pairs(texts, groups, test_rows, candidates):
    is_test = np.isin(np.arange(len(texts)), test_rows)
    overlap = find_split_overlap(TokenIndex.from_documents(texts), np.array(groups), is_test, np.array(candidates))
    return list(zip(*(column.tolist() for column in overlap), strict=True))


def test_each_test_document_gets_its_most_similar_train_document():
    texts = [f"{TEXT} ten", f"{TEXT} oil", f"{TEXT} oil", f"{TEXT} gas", "one two three wheat barley rye oats"]
    candidates = [[-1, -1], [-1, -1], [0, 3], [2, 0], [0, 1]]
    assert list_pairs(texts, [0, 1, 1, 2, 3], [2, 3, 4], candidates) == [(2, 1, 1), (3, 1, 0.9)]


def test_copies_within_one_split_are_no_overlap():
    assert list_pairs([TEXT, TEXT, "oil", "oil"], [0, 0, 1, 1], [0, 1], [[1], [0], [-1], [-1]]) == []


def test_a_shared_placeholder_text_under_different_titles_is_no_copy():
    documents = [("Wheat exports rose sharply", "Blah"), ("Two ships ran aground", "Blah")]
    assert list_pairs(documents, [0, 0], [1], [[-1], [-1]]) == []
