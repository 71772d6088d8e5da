from classify.estimators.compression.similarity import find_similar_documents
from corpus.text.index import TokenIndex


def test_returns_other_documents_of_same_topic_by_descending_saving(train_set):
    similar = find_similar_documents(train_set.index, 2, count=4)
    assert [train_set.main_topics[row] for row, _ in similar if row != 2] == [2] * 4
    assert similar == sorted(similar, key=lambda document: -document.saving_percent)


def test_new_text_is_most_similar_to_its_source(train_set):
    assert find_similar_documents(train_set.index, TokenIndex.from_documents([train_set.texts[7][1]]))[0].row == 7


def test_text_without_shared_words_has_no_similar_documents(train_set):
    assert find_similar_documents(train_set.index, TokenIndex.from_documents(["unheard"])) == []
    assert find_similar_documents(TokenIndex.from_documents(["", "wheat"]), 0) == []
