import pymorphy3
import pytest

from corpus.text.analyzer import get_analyzer
from corpus.text.index import TokenIndex
from corpus.text.languages.registry import get_language_name, is_right_to_left, list_languages, normalize_language_code
from corpus.text.tokenizer import iter_word_spans, split_words
from tests.support.multilingual import SENTENCES


def list_keys(language, words):
    return list(map(get_analyzer(language).get_key, words.split()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("足球比赛非常精彩", "足球 比赛 非常 精彩"),
        ("2024年NBA比赛，C++开发", "2024 年 NBA 比赛 C++ 开发"),
        ("東京大学で勉強", "東京 大学 で 勉強"),
        ("ฟุตบอลวันนี้สนุกมาก", "ฟุตบอล วัน นี้ สนุก มาก"),
        ("लड़कियों ने किताबें पढ़ीं।", "लड़कियों ने किताबें पढ़ीं"),
        ("فازَ الفريقُ، اليوم؟", "فازَ الفريقُ اليوم"),
        ("می\u200cخوانم col·legi a·b", "می\u200cخوانم col·legi a b"),
    ],
)
def test_word_boundaries(text, expected):
    assert split_words(text) == expected.split()


@pytest.mark.parametrize("text", SENTENCES.values(), ids=SENTENCES)
def test_word_spans_resume_from_any_word(text):
    spans = list(iter_word_spans(text))
    assert [text[start:end] for start, end in spans] == split_words(text)
    for position, (start, _) in enumerate(spans):
        assert list(iter_word_spans(text, start)) == spans[position:]


@pytest.mark.parametrize(
    ("language", "forms"),
    [
        ("en", "rise rises rose risen rising"),
        ("en", "win won winning"),
        ("en", "go went gone going"),
        ("en", "grow grew growing"),
        ("en", "develop developed developing"),
        ("en", "fix fixes fixed"),
        ("en", "label labelled labeled"),
        ("en", "determine determined determining"),
        ("en", "Iranians iranians iranian"),
        ("en", "autoencoder autoencoders"),
        ("en", "LLM LLMs llms"),
        ("ru", "баг баги багов"),
        ("ru", "промпт промпты промптов"),
        ("ru", "лог логи логах"),
        ("ru", "нейронка нейронки нейронок"),
        ("ru", "инстаграм инстаграма инстаграмом"),
        ("ru", "задеплоить задеплоил задеплоили задеплоят"),
        ("ru", "server servers"),
        ("uk", "пшениця пшениці пшеницею"),
        ("de", "Haus Häuser Häusern HAUSES"),
        ("de", "Straße STRASSE Straßen"),
        ("fi", "talo talossa talojen"),
        ("fr", "école L’école d'écoles"),
        ("it", "arte dell'arte"),
        ("tr", "İstanbul İSTANBUL istanbul İstanbul'da"),
        ("tr", "Irmak IRMAK ırmak"),
        ("el", "δρόμος ΔΡΟΜΟΣ δρόμοι"),
        ("ar", "كتاب الكتاب بالكتاب كِتَاب كتـــاب"),
        ("fa", "کتاب كتاب"),
        ("hi", "किताब किताबें किताबों"),
        ("zh", "server Servers ＳＥＲＶＥＲ"),
        ("de", "пшеница пшеницы"),
        ("ha", "ƘASAR ƙasar"),
        ("es", "Estado estados"),
        ("de", "neu neue neuen"),
        ("de", "Recht Rechte Rechts"),
        ("ko", "경기 경기는 경기가 경기를 경기에서 경기에서는 경기의 경기로"),
        ("ko", "학생 학생이 학생은 학생들은 학생으로"),
        ("ko", "고속도로 고속도로를 고속도로에서"),
        ("ko", "발표 발표했다 발표하는"),
        ("ko", "API API를"),
        ("sr", "закон закона zakonu"),
        ("sr", "утакмица утакмици utakmice"),
    ],
)
def test_forms_of_one_word_share_a_key(language, forms):
    assert len(set(list_keys(language, forms))) == 1


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("en", "Sox sock cola colon Don do span spin founded find unit unite hop hope"),
        ("ru", "токен ток данные дать Иван Иванов"),
        ("tr", "ılık ilik"),
        ("hi", "काम कम"),
        ("ha", "ƙasa kasa kasar"),
        ("de", "sich Sicherheit mancher Manchester seit Seite"),
        ("es", "parte partido"),
        ("fi", "voit voittaa kun kunnia"),
        ("ko", "전문 전문가 국가 국 사과 사"),
    ],
)
def test_different_words_have_different_keys(language, words):
    assert len(set(list_keys(language, words))) == len(words.split())


@pytest.mark.parametrize("stem", ["промпт", "пайплайн", "фишинг", "дашборд", "линтер", "фреймворк"])
@pytest.mark.parametrize(("model", "ending"), [("завод", ""), ("карта", "а"), ("новый", "ый")])
def test_unknown_russian_word_matches_in_every_case(stem, model, ending):
    lexeme = pymorphy3.MorphAnalyzer().parse(model)[0].lexeme
    endings = {form.word.removeprefix(model.removesuffix(ending)) for form in lexeme if form.tag.case}
    forms = [f"квази{stem}{suffix}" for suffix in endings if len(suffix) <= 3]
    assert len(forms) >= 9
    assert len(set(list_keys("ru", " ".join(forms)))) == 1


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("ru", "фишинга фишинга фишинг фишингом", "фишинг"),
        ("ru", "нейронок нейронки нейронка", "нейронка"),
        ("en", "Wales", "wales"),
        ("en", "growing fixes", "fixes growing"),
        ("en", "rose roses", "rose"),
        ("de", "Universitäten Straßen", "straße universität"),
        ("ko", "정부는 정부가 정부를", "정부"),
        ("sr", "играчима", "играч"),
        ("th", "น้ำ", "น้ำ"),
        ("fr", "continuité " * 9 + "continu", "continuité"),
    ],
)
def test_index_shows_real_words(language, text, expected):
    assert TokenIndex.from_documents([text], language).words == expected.split()


def test_concatenation_and_storage_keep_the_language_and_the_words():
    parts = [TokenIndex.from_documents([text], "ru") for text in ("фишинга", "фишинг и баги")]
    index = TokenIndex.from_arrays(TokenIndex.concatenate(parts).to_arrays())
    assert (index.language, index.words, index.tokens.tolist()) == ("ru", ["баг", "и", "фишинг"], [2, 2, 1, 0])
    with pytest.raises(ValueError, match="analyzer_version"):
        TokenIndex.concatenate([index, TokenIndex.from_documents(["Haus"], "de")])


def test_index_of_analyzer_version_1_finds_its_own_lemmas():
    arrays = TokenIndex.from_documents(["wheat"]).to_arrays()
    arrays = {name: arrays[name] for name in ("tokens", "starts", "title_lengths")}
    index = TokenIndex.from_arrays(arrays | {"vocabulary": memoryview("фишинга\0".encode())})
    assert (index.language, index.analyzer_version, index.find_word("фишинга")) == ("en", 1, 0)


def test_stop_words_are_those_of_the_language_and_of_other_scripts():
    index = TokenIndex.from_documents(["Das Haus war those, и баг"], "de")
    assert {word for word, is_stop in zip(index.words, index.is_stop_word, strict=True) if not is_stop} == {
        "haus",
        "those",
        "баг",
    }
    assert not TokenIndex.from_documents(["war die"], "en").is_stop_word.any()


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("de", "sich und die Sicherheit im Recht", "sicherheit recht"),
        ("el", "η νίκη ήταν πολύ", "νίκη"),
        ("es", "parte del partido y el empleo de los estados", "partido empleo estado"),
        ("ja", "試合で勝ったので食べた", "試合 勝 食"),
        ("sr", "закон који се мења и то је", "закон мењати"),
        ("ta", "ஒரு அணி மற்றும் அரசு", "அணி அரசு"),
        ("th", "สำหรับฟุตบอล", "ฟุตบอล"),
        ("uk", "і в уряді не на часі", "уряд час"),
        ("zh", "我們為了這個比賽", "比賽"),
    ],
)
def test_only_content_words_are_not_stop_words(language, text, expected):
    index = TokenIndex.from_documents([text], language)
    content_words = {word for word, is_stop in zip(index.words, index.is_stop_word, strict=True) if not is_stop}
    assert content_words == set(expected.split())


@pytest.mark.parametrize(
    ("text", "expected"),
    [("de", "de"), (" DE-at ", "de"), ("deu", "de"), ("zh_Hans", "zh"), ("iw", "he"), ("xx", None), ("../en", None)],
)
def test_language_codes_are_normalized(text, expected):
    assert normalize_language_code(text) == expected


def test_every_listed_language_has_a_name_and_a_direction():
    assert (get_language_name("de"), get_language_name("de", "ru")) == ("German", "Немецкий")
    assert {"ar", "fa", "he", "ur"} <= set(filter(is_right_to_left, list_languages()))
    assert not any(map(is_right_to_left, ["en", "zh", "tr", "ha"]))
    assert [code for code in list_languages() if get_language_name(code) == code] == []
