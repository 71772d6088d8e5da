"""Extracts the title and the visible text of an HTML page."""

import re
from html.parser import HTMLParser

from corpus.formats.sources import Source

SKIPPED_TAGS = {"script", "style", "template", "noscript", "svg", "nav"}
INLINE_TAG = re.compile("a|abbr|b|big|cite|code|del|em|font|i|ins|mark|q|s|small|span|strong|sub|sup|time|u|wbr")


def read_html(source: Source) -> tuple[str, str]:
    parser = _TextExtractor()
    # A final tag flushes buffered text. close() would take quadratic time on malformed HTML.
    parser.feed(source.read_text() + "<p>")
    lines = (" ".join(line.split()) for line in "".join(parser.text).split("\n"))
    return " ".join("".join(parser.title).split()), "\n".join(filter(None, lines))


class _TextExtractor(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.title: list[str] = []
        self.text: list[str] = []
        self._open_tag: str | None = None  # the enclosing element whose content is not body text

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._open_tag is None and (tag in SKIPPED_TAGS or tag == "title"):
            self._open_tag = tag
        self._break_line(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag == self._open_tag:
            self._open_tag = None
        self._break_line(tag)

    def handle_data(self, data: str) -> None:
        if self._open_tag is None:
            self.text.append(data.replace("\n", " "))
        elif self._open_tag == "title":
            self.title.append(data)

    def _break_line(self, tag: str) -> None:
        if not INLINE_TAG.fullmatch(tag):
            self.text.append("\n")
