from classify.estimators.ensemble.character_ngrams import count_character_ngrams
from corpus.text.index import TokenIndex


def test_words_share_a_single_ideograph_but_not_a_single_letter():
    counts = count_character_ngrams(TokenIndex.from_documents(["足球", "球队", "ax", "xb"], "zh"))
    overlaps = (counts @ counts.T).toarray()
    assert (overlaps[0, 1], overlaps[2, 3]) == (1, 0)
