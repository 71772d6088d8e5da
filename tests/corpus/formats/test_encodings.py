import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus.formats.errors import OptionRequiredError
from corpus.formats.sources import Source

ASCII = "plain words and nothing else,a\n" * 80_000  # 2.5 MB
RUSSIAN = [
    "Движение по новому мосту открыли утром, как и обещали строители.",
    "В парке у реки высадили двести молодых лип и поставили скамейки.",
    "Городская библиотека теперь работает до позднего вечера.",
]
POLISH = [
    "Wczoraj otwarto nowy most, a kierowcy mogą już jeździć szybciej.",
    "W parku nad rzeką posadzono dwieście młodych lip i ustawiono ławki.",
    "Biblioteka miejska będzie teraz czynna do późnego wieczora.",
]
CHINESE = [
    "新建的大桥今天早上正式通车了。",
    "河边的公园里种了两百棵小树，还安装了长椅。",
    "市图书馆现在一直开放到深夜。",
]
JAPANESE = ["新しい橋は今朝開通しました。", "川沿いの公園に二百本の木が植えられました。"]
TURKISH = ["Yeni köprü bu sabah trafiğe açıldı.", "Şehir kütüphanesi artık gece geç saatlere kadar çalışıyor."]


def format_table(texts):
    return "text\tlabel\n" + "".join(f"{text}\ta\n" for text in texts)


@pytest.mark.parametrize(
    ("texts", "encoding"),
    [
        *((RUSSIAN, encoding) for encoding in ("cp1251", "koi8-r", "cp866", "utf-16")),
        *((POLISH, encoding) for encoding in ("cp1250", "iso8859-2")),
        *(([text], "cp1251") for text in ("Мост", "Новый парк", "МОСТ ОТКРЫТ, пробок пока нет")),
        (CHINESE, "gbk"),
        (JAPANESE, "cp932"),
        (TURKISH, "cp1254"),
        *(([text], "cp1252") for text in ("Größe", "São João, ação", "£5 or €6", "It’s “so”")),
    ],
)
def test_legacy_encodings_are_detected(load_labelled_texts, texts, encoding):
    assert load_labelled_texts("a.tsv", format_table(texts).encode(encoding)) == [(text, ("a",)) for text in texts]


@pytest.mark.parametrize(
    ("text", "encoding"), [(RUSSIAN[0], "cp1251"), ("A café opened in Malmö’s port", "cp1252"), ("ёж", "utf-8")]
)
def test_non_ascii_line_after_megabytes_of_ascii_determines_the_encoding(write_file, text, encoding):
    path = write_file("a.csv", f"text,label\nIt cost 5 – or so,a\n{ASCII}{text},a\n".encode(encoding))
    assert Source(path, "a.csv").encoding == encoding


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(st.characters(codec="utf-8", min_codepoint=32), max_size=8))
def test_short_valid_utf8_is_detected_as_utf8(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "short.txt"
    path.write_bytes(text.encode())
    assert Source(path, "a.txt").encoding.removesuffix("-sig") == "utf-8"


@pytest.mark.parametrize(
    "content",
    [
        *(format_table(map(str.upper, RUSSIAN)).encode(encoding) for encoding in ("cp1251", "koi8-r")),
        *(format_table(texts).encode() + b"caf\xe9\ta\n" for texts in (RUSSIAN, CHINESE, JAPANESE, POLISH)),
        random.Random(0).randbytes(2000),
    ],
    ids=range(7),
)
def test_low_confidence_encoding_is_rejected(load_records, content):
    with pytest.raises(OptionRequiredError, match="encoding") as exc_info:
        load_records("a.tsv", content)
    assert exc_info.value.option == "encoding"


def test_explicit_encoding_decodes_uppercase_text(load_labelled_texts):
    content = format_table([RUSSIAN[0].upper()]).encode("cp1251")
    assert load_labelled_texts("a.tsv", content, encoding="cp1251") == [(RUSSIAN[0].upper(), ("a",))]


def test_mixed_utf8_and_code_page_is_rejected_with_the_line_number(get_error_message):
    content = ("text,label\n" + "Мост открыт,a\n" * 500 + ASCII).encode() + "Парк,a\n".encode("cp1251")
    assert "line 80502: the text is not valid utf-8" in get_error_message("a.csv", content)


def test_utf8_truncated_inside_a_character_is_rejected(get_error_message):
    assert "line 2: the text is not valid utf-8" in get_error_message(
        "a.csv", "label,text\na,Мост открыт".encode()[:-1]
    )
