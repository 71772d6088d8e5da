"""Truncation as in the paper: the first 512 tokens, or the first 384 and last 128, scaled to the model."""

import re
from collections.abc import Callable, Sequence

Tokenizer = Callable[[list[str]], list[list[int]]]

TAIL_FRACTIONS = {"head-tail": 0.25, "head": 0.0}
_CHARACTERS_PER_TOKEN = (6, 24, 200)  # estimates, tried in turn; a text that needs more is mostly whitespace
_MAX_WORD_LENGTH = 100
_WHITESPACE_PATTERN = re.compile(r"\s")


def tokenize_truncated(tokenize: Tokenizer, texts: Sequence[str], max_length: int, truncation: str) -> list[list[int]]:
    """At most `max_length` tokens of each text. The middle of a long text is never tokenized."""
    tail_length = int(max_length * TAIL_FRACTIONS[truncation])
    # One extra token shows that a text is too long.
    heads = _tokenize_slices(tokenize, texts, max_length + 1, _slice_head)
    long_rows = [row for row, head in enumerate(heads) if tail_length and len(head) > max_length]
    for row, tokens in zip(
        long_rows, _tokenize_slices(tokenize, [texts[row] for row in long_rows], tail_length, _slice_tail), strict=True
    ):
        heads[row] = heads[row][: max_length - tail_length] + tokens[-tail_length:]
    return [head[:max_length] for head in heads]


def _tokenize_slices(
    tokenize: Tokenizer, texts: Sequence[str], min_count: int, slice_text: Callable[[str, int], str]
) -> list[list[int]]:
    """The tokens at one end of each text: at least `min_count`, unless the text has fewer."""
    token_lists: list[list[int]] = [[] for _ in texts]
    rows = list(range(len(texts)))
    for character_count in (min_count * ratio for ratio in _CHARACTERS_PER_TOKEN):
        if not rows:
            break
        slices = {row: slice_text(texts[row], character_count) for row in rows}
        for row, tokens in zip(rows, tokenize(list(slices.values())), strict=True):
            token_lists[row] = tokens
        rows = [row for row in rows if len(token_lists[row]) < min_count and len(slices[row]) < len(texts[row])]
    return token_lists


def _slice_head(text: str, character_count: int) -> str:
    """Extended to a word boundary, because a partial word is tokenized differently."""
    space = _WHITESPACE_PATTERN.search(text, character_count, character_count + _MAX_WORD_LENGTH)
    return text[: space.start() if space else character_count + _MAX_WORD_LENGTH]


def _slice_tail(text: str, character_count: int) -> str:
    reversed_tail = text[-character_count - _MAX_WORD_LENGTH :][::-1]
    return text[-len(_slice_head(reversed_tail, character_count)) - 1 :]  # some tokenizers need the leading space
