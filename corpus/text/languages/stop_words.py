"""The stopwords-iso lists, with corrections where they lack common function words or list a topic's words."""

from itertools import product

lazy import stopwordsiso

_LIST_CODES = {"nb": "no", "nn": "no", "bs": "hr", "sr": "hr", "fil": "tl", "yue": "zh"}
_MISSING_WORDS = {
    "el": "είμαι έχω όλος αυτός εκείνος οποίος μου σου μας σας τους όταν όπως όμως ότι επίσης πολύ",
    "ko": "있다 있는 있습니다 없다 했다 하고 하는 한다 합니다 된다 되는 위해 대한 통해 것은 것이 것을 것으로 수 더",
    "ta": "ஒரு இந்த அந்த இது அது அவர் அவர்கள் நான் நாம் மற்றும் என்று என என்ற ஆனால் அல்லது மேலும் உள்ள உள்ளது இல்லை போன்ற",
    "uk": "а в у і на не ні по за о об зі при через після між над перед щоб якщо бо ж же би вже ще лише тільки дуже "
    "я він себе свій мій твій наш ваш їхній той хто інший кожен сам тому тут там",
}
_CONTENT_WORDS = {
    "de": "gott mann mensch menschen mittel ordnung recht rechte rechten zeit",
    "es": "acuerdo cuenta empleo estado estados pais trabajar trabajo valor verdad",
    "fr": "avions droite essai état force mine pièce valeur voie",
    "it": "citta città consiglio gruppo mondo paese uomo vita",
    "pt": "apoio área conselho direita estado estados grupo obra povo sistema trabalhar trabalho valor verdade viagem",
}
# The characters of the Chinese list that have a traditional form.
_TO_TRADITIONAL = str.maketrans(
    "万与两个临为么乌于仅从们会体儿关内况几凭则别办区单却吓吗呕呜哟哗啰喽嗳嘘处宁对将尔尽岂并开归当总惊愿换据无旧时来极样欤点犹独"
    "确离种称简类紧纵经结给继综罢腾虽见让许论设诚话该说请诸谁赖赶转较边达过还这进连里鉴针问间随难顺齐后着",
    "萬與兩個臨為麼烏於僅從們會體兒關內況幾憑則別辦區單卻嚇嗎嘔嗚喲嘩囉嘍噯噓處寧對將爾盡豈並開歸當總驚願換據無舊時來極樣歟點猶獨"
    "確離種稱簡類緊縱經結給繼綜罷騰雖見讓許論設誠話該說請諸誰賴趕轉較邊達過還這進連裡鑑針問間隨難順齊後著",
)
_HIRAGANA = [chr(code_point) for code_point in range(ord("ぁ"), ord("ゖ") + 1)]


def get_content_words(code: str) -> frozenset[str]:
    """Return the words that the libraries treat as stop words, or as forms of one, although they can carry a topic."""
    return frozenset(_CONTENT_WORDS.get(code, "").split())


def load_stop_words(code: str) -> frozenset[str]:
    """Return the lowercase stop words of an ISO 639 code. The set is empty if the language has no list."""
    list_code = _LIST_CODES.get(code, code)
    words = {word for word in stopwordsiso.stopwords(list_code) if word == word.lower()}
    words.update(_MISSING_WORDS.get(code, "").split())
    words.difference_update(get_content_words(code))
    if list_code == "zh":
        words |= {word.translate(_TO_TRADITIONAL) for word in words} | {"們"}
    elif code == "ja":  # ICU splits inflectional endings into such fragments: 勝|っ|た, 食|べた
        words.update(_HIRAGANA, map("".join, product(_HIRAGANA, repeat=2)))
    return frozenset(words)
