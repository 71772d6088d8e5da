"""Korean, which the libraries do not cover: a noun matches with any particles attached."""

import re

from corpus.text.languages.base import Language
from corpus.text.languages.stop_words import load_stop_words

# Some particles have one form after a vowel and another after a consonant, so the 가 of 전문가 is not a particle.
_OPEN_SYLLABLES = "".join(map(chr, range(ord("가"), ord("힣") + 1, 28)))
_RIEUL_SYLLABLES = "".join(map(chr, range(ord("갈"), ord("힣") + 1, 28)))
_PARTICLE = (
    rf"(?<=[{_OPEN_SYLLABLES}])(?:[가는를와]|라는)|(?<![{_OPEN_SYLLABLES}])(?:[이은을과]|으로[서써]?|이라는)"
    rf"|(?<=[{_OPEN_SYLLABLES}{_RIEUL_SYLLABLES}])로[서써]?|에[서게]?|[의도만들]|부터|까지|보다|처럼|마다|이다|입니다"
)
# The endings that make a verb of a noun: 발표했다.
_VERBAL_ENDING = r"[하되]다|[했됐한된]다|[하되][는고며기]|[합됩]니다|[했됐]습니다|하여|해서|하였다|되었다"
# A stem has two syllables or more, since shorter ones are ambiguous: 사과, 국가.
_SUFFIX = re.compile(rf"(?<=..)(?:{_PARTICLE}|{_VERBAL_ENDING})$")
# Few nouns end like these particles, so what precedes one is a real word.
_UNAMBIGUOUS_PARTICLE = re.compile(r"(?<=..)(?:를|에서|에게|으로)$")
_SUFFIXED_LATIN_WORD = re.compile(r"(?<=[a-z])(?:[가는를와이은을과의도만]|으?로|에[서게]?)$")  # API를
_COMMON_PARTICLES = "가 는 를 와 이 은 을 과 로 으로 에 에서 에게 의 도 만 들 부터 까지 보다 처럼 이다"


class Korean(Language):
    scripts = frozenset(["Kore"])

    def __init__(self) -> None:
        self.stop_words = load_stop_words("ko")

    def lemmatize(self, word: str) -> str:
        return word if word in self.stop_words else _UNAMBIGUOUS_PARTICLE.sub("", word)

    def compute_key(self, lemma: str) -> str:
        """Strip suffixes repeatedly, because a noun may itself look suffixed: 고속도로 and 고속도로를 must match."""
        if lemma in self.stop_words:
            return lemma
        stem, count = _SUFFIXED_LATIN_WORD.sub("", lemma), 1
        while count:
            stem, count = _SUFFIX.subn("", stem)
        return stem.casefold()

    def list_inflections(self, lemma: str) -> list[str]:
        stem = self.compute_key(lemma)
        return [stem, *(stem + particle for particle in _COMMON_PARTICLES.split())]
