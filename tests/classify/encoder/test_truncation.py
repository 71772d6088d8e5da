from zlib import crc32

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classify.estimators.encoder.truncation import tokenize_truncated


def tokenize_texts(texts):
    return [[crc32(word.encode()) for word in text.split()] for text in texts]


WORDS = st.lists(st.tuples(st.text("abя", min_size=1, max_size=40), st.sampled_from([" ", "\n", " " * 30])))


@settings(deadline=None)
@given(st.lists(WORDS.map(lambda words: "".join(map("".join, words))), max_size=3), st.integers(4, 20))
def test_matches_truncating_fully_tokenized_text(texts, max_length):
    token_lists, tail_length = tokenize_texts(texts), max_length // 4
    assert tokenize_truncated(tokenize_texts, texts, max_length, "head") == [
        tokens[:max_length] for tokens in token_lists
    ]
    head_and_tail = [
        tokens if len(tokens) <= max_length else tokens[: max_length - tail_length] + tokens[-tail_length:]
        for tokens in token_lists
    ]
    assert tokenize_truncated(tokenize_texts, texts, max_length, "head-tail") == head_and_tail


def test_head_tail_keeps_384_and_128_tokens():
    text = " ".join(map(str, range(2000)))
    [tokens] = tokenize_texts([text])
    assert tokenize_truncated(tokenize_texts, [text], 512, "head-tail") == [tokens[:384] + tokens[-128:]]


@pytest.mark.parametrize(("fragment", "max_characters"), [("wheat ", 3000), ("x", 100_000), (" ", 100_000)])
def test_middle_of_long_text_is_not_tokenized(fragment, max_characters):
    text_lengths = []

    def tokenize_and_record(texts):
        text_lengths.extend(map(len, texts))
        return tokenize_texts(texts)

    tokenize_truncated(tokenize_and_record, [fragment * 2_000_000], 254, "head-tail")
    assert sum(text_lengths) < max_characters
