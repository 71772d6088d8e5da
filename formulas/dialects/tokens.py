"""The tokens of a search engine that is set up as docs/search-engines.md says.

A token is a lowercased run of letters, digits and marks. In a script without spaces, each character is a token.
"""

from collections.abc import Iterable

import regex

# Thai, Lao, Burmese, Khmer, kana and Han, as code point ranges: PostgreSQL's patterns have no script classes.
_UNSPACED = (
    r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    r"\U00020000-\U0003ffff]"
)
_TOKEN = regex.compile(rf"[{_UNSPACED}&&[\p{{L}}\p{{N}}]]\p{{M}}*|[\p{{L}}\p{{N}}\p{{M}}--{_UNSPACED}]+", regex.V1)


def lowercase_form(form: str) -> str:
    """Lowercase each character by itself, as the engines do: a final Σ becomes σ. İ stays, since FTS5 keeps it."""
    if form.isascii():
        return form.lower()
    return "".join(character if character == "İ" else character.lower() for character in form)


def split_tokens(spelling: str) -> tuple[str, ...]:
    """Return the tokens of a lowercased word or phrase. They have no character that is syntax in any dialect."""
    return (spelling,) if spelling.isascii() and spelling.isalnum() else tuple(_TOKEN.findall(spelling))


def list_token_phrases(spellings: Iterable[str]) -> list[str]:
    """Return `spellings` as space-separated tokens, without those that a one-token spelling matches too (iran's)."""
    phrases = dict.fromkeys(map(split_tokens, spellings))
    return [
        " ".join(tokens) for tokens in phrases if len(tokens) == 1 or not any((token,) in phrases for token in tokens)
    ]
