"""The interface of a language. The defaults match whole words."""


class Language:
    """`lemmatize` and `compute_key` receive one lowercase, normalized word without digits."""

    scripts: frozenset[str]  # ISO 15924 codes
    stop_words: frozenset[str] = frozenset()
    # Content words that carry no topic: reporting verbs, numerals and calendar terms. They correlate with topics only
    # through a source's style or a collection's date range, and an editor would remove them from a formula.
    filler_words: frozenset[str] = frozenset()

    def lowercase(self, word: str) -> str:
        return word.lower()

    def lemmatize(self, word: str) -> str:
        """Return a real word that can stand for `word` in a formula."""
        return word

    def compute_key(self, lemma: str) -> str:
        """Return a string that is equal for the lemmas that match each other. Users never see it."""
        return lemma.casefold()

    def list_inflections(self, lemma: str) -> list[str]:
        """Return candidate forms of `lemma`. The analyzer discards those that have another key."""
        return []
