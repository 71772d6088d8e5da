"""Serbian and Bosnian, whose Cyrillic words are looked up in Latin, the script of the libraries' data."""

import re

from corpus.text.languages.library import LibraryLanguage

_CYRILLIC = "абвгдђежзијклљмнњопрстћуфхцчџш"
_LATIN = [*"abvgdđežzijkl", "lj", "m", "n", "nj", *"oprstćufhcč", "dž", "š"]
_TO_LATIN = str.maketrans(dict(zip(_CYRILLIC, _LATIN, strict=True)))
_TO_CYRILLIC = dict(zip(_LATIN, _CYRILLIC, strict=True))
_LATIN_LETTER = re.compile(r"[ln]j|dž|.")


class Serbian(LibraryLanguage):
    def __init__(self, code: str) -> None:
        super().__init__(code, frozenset(["Cyrl", "Latn"]))
        self.stop_words |= set(map(_convert_to_cyrillic, self.stop_words))

    def lemmatize(self, word: str) -> str:
        latin_word = word.translate(_TO_LATIN)
        lemma = super().lemmatize(latin_word)
        if lemma == latin_word:
            return word
        return lemma if word == latin_word else _convert_to_cyrillic(lemma.lower())

    def compute_key(self, lemma: str) -> str:
        return super().compute_key(lemma.translate(_TO_LATIN))

    def list_inflections(self, lemma: str) -> list[str]:
        forms = super().list_inflections(lemma.translate(_TO_LATIN))
        return [*forms, *map(_convert_to_cyrillic, forms)]


def _convert_to_cyrillic(word: str) -> str:
    return _LATIN_LETTER.sub(lambda letter: _TO_CYRILLIC.get(letter[0], letter[0]), word)
