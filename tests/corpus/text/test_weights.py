import numpy as np

from corpus.text.index import TokenIndex
from corpus.text.weights import get_lemma_weights


def make_padding(word_count):
    return " ".join(f"w{number}" for number in range(word_count))


def get_weight(document, word="wheat"):
    index = TokenIndex.from_documents([document])
    return int(get_lemma_weights(index)[0, index.lemma_to_id[word]])


def test_weights_fall_in_the_four_threshold_bands_of_the_paper():
    for text, peak in [(make_padding(40), 4), (make_padding(600) + " port" * 12, 12)]:
        assert 20 <= get_weight(f"{text} wheat") < 40
        assert 40 <= get_weight(f"wheat {text} wheat") < 60
        assert 60 <= get_weight(f"wheat {text}" + " wheat" * peak) < 80
        assert get_weight(("Wheat", text + " wheat" * (peak // 2))) >= 80


def test_earlier_occurrence_has_a_higher_weight():
    assert (
        get_weight(("wheat", make_padding(50)))
        > get_weight(f"wheat {make_padding(50)}")
        > get_weight(f"{make_padding(50)} wheat")
    )


def test_stop_words_do_not_affect_the_peak_count():
    assert get_weight("wheat" + " the" * 50) == get_weight("wheat")


def test_weights_do_not_depend_on_other_documents():
    document = ("Port news", "The port loaded wheat")
    index = TokenIndex.from_documents(["wheat " * 30, document, "", "barley"])
    assert get_lemma_weights(index)[1, index.lemma_to_id["wheat"]] == get_weight(document)


def test_every_lemma_that_occurs_has_a_weight_up_to_100():
    index = TokenIndex.from_documents([("wheat " * 9, "the " * 900 + make_padding(3000)), ""])
    weights = get_lemma_weights(index).toarray()
    assert np.array_equal(weights > 0, index.counts.toarray() > 0)
    assert weights.max() == 100


def test_weights_are_cached_even_for_an_empty_index():
    index = TokenIndex.from_documents([])
    assert get_lemma_weights(index) is get_lemma_weights(index)
    assert get_lemma_weights(index).shape == (0, 0)
