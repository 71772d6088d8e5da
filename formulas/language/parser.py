"""LALR parser for formulas. Errors carry the position of the invalid text."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from lark import Lark, TextSlice, Token, Tree, UnexpectedCharacters, UnexpectedToken

from corpus.text.index import TokenIndex
from corpus.text.tokenizer import split_words
from corpus.thesaurus.thesaurus import Thesaurus
from formulas.language.printer import OPERATORS, to_text
from formulas.language.tree import (
    EMPTY_FORMULA,
    Concept,
    Formula,
    Not,
    Scope,
    Term,
    Words,
    build_conjunction,
    build_disjunction,
)
from rubricator.core.cache import memoize
from rubricator.core.exceptions import UserError
from rubricator.core.translation import format_thousands, ngettext
from rubricator.core.translation import gettext as _

MAX_LENGTH = 20_000  # characters
MAX_TERMS = 500
MAX_DEPTH = 20  # operator nesting
_PARSE_CACHE_SIZE = 50_000  # one formula per topic: classification parses them all, which would thrash a smaller LRU

_GRAMMAR = r"""
    ?start: disjunction
    ?disjunction: conjunction (_OR conjunction)*
    ?conjunction: operand (_AND? operand)*
    ?operand: term | CONDITION -> condition | _NOT operand -> negation | _OPEN disjunction _CLOSE
    term: [PREFIX] (WORD | QUOTED) MODIFIER*

    PREFIX.2: /(title|lead|concept):|[^\W\d_]+:(?=\S)|\/\w+\s*=/i
    WORD: /[^\s()（）"«»“”„*@|]+/
    QUOTED: /"([^"]|"")*"|«[^»]*»|[“”„][^“”"]*[“”"]/
    MODIFIER: /[*@][^\s()（）"«»“”„*@|]*/
    _OPEN: "(" | "（"
    _CLOSE: ")" | "）"
    %declare _AND _OR _NOT CONDITION
    %ignore /[\s\u200b\u200e\u200f\u2066-\u2069\ufeff]+/
"""
QUOTATION_MARKS = '"«“”„'  # that open a QUOTED token
_SCOPE_BY_PREFIX: dict[str, Scope] = {"": "anywhere", "/lem=": "anywhere", "title:": "title", "lead:": "lead"}
_CONCEPT_PREFIXES = ("concept:", "/term=")
_MODIFIER_RANGES = {"*": range(1, 1001), "@": range(101)}


class FormulaError(UserError):
    """A syntax or limit error in `text[start:end]`."""

    def __init__(self, message: str, start: int = 0, end: int = 0) -> None:
        super().__init__(message)
        self.start, self.end = start, end


def parse_formula(text: str, thesaurus: Thesaurus | None = None, index: TokenIndex | None = None) -> Formula:
    """Parse `text`. Concepts and words keep their spelling, unless `thesaurus` and `index` give a canonical one."""
    if thesaurus is None and index is None:
        return _parse_cached(text)
    return FormulaBuilder(text, thesaurus, index).build_formula()


@memoize(_PARSE_CACHE_SIZE, reserved_entries=2)
def _parse_cached(text: str) -> Formula:
    """Cached because a page may display a hundred formulas, at milliseconds each."""
    return FormulaBuilder(text, None, None).build_formula()


@cache
def _get_parser() -> Lark:
    parser = Lark(
        _GRAMMAR, parser="lalr", lexer="basic", propagate_positions=True, lexer_callbacks={"WORD": _retype_operator}
    )
    parser.parse("word")  # Lark builds its lexer lazily, which is not thread-safe
    return parser


def _retype_operator(word: Token) -> Token:
    operator = OPERATORS.get(word.lower())
    return word.update(type=f"_{operator.upper()}") if operator else word


class FormulaBuilder:
    """Converts one text to a syntax tree, and enforces the size limits."""

    def __init__(self, text: str, thesaurus: Thesaurus | None, index: TokenIndex | None) -> None:
        self.text = text
        self.thesaurus = thesaurus
        self.index = index
        self.term_count = 0

    def build_formula(self) -> Formula:
        if len(self.text) > MAX_LENGTH:
            cause = ngettext(
                "A formula can be at most %(limit)s character long",
                "A formula can be at most %(limit)s characters long",
                MAX_LENGTH,
            ) % {"limit": format_thousands(MAX_LENGTH)}
            raise self._build_error(cause, MAX_LENGTH, len(self.text))
        tree = self._parse_tree()
        formula = EMPTY_FORMULA if tree is None else self._convert_node(tree, 0)
        # The canonical text is what is stored, so it must also be within the limit.
        if len(to_text(formula)) > MAX_LENGTH:
            cause = ngettext(
                "A formula can be at most %(limit)s character long when written out in full",
                "A formula can be at most %(limit)s characters long when written out in full",
                MAX_LENGTH,
            ) % {"limit": format_thousands(MAX_LENGTH)}
            raise self._build_error(cause, 0, len(self.text))
        return formula

    def _iter_tokens(self, start: int = 0) -> Iterator[Token]:
        parser = _get_parser().parse_interactive(TextSlice(self.text, start, len(self.text)))
        return parser.lexer_thread.lex(parser.parser_state)

    def _parse_tree(self) -> Tree | None:
        parser = _get_parser().parse_interactive(self.text)
        previous, open_brackets = None, []
        try:
            for token in self._iter_tokens():
                parser.feed_token(token)
                previous = token
                if token.type == "_OPEN":
                    open_brackets.append(token)
                elif token.type == "_CLOSE":
                    open_brackets.pop()
            return None if previous is None else parser.feed_eof(previous)
        except UnexpectedCharacters as error:
            cause = _("Write “or” in place of “|”") if error.char == "|" else _("This quotation mark has no pair")
            start = error.pos_in_stream or 0
            raise self._build_error(cause, start, start + 1) from None
        except UnexpectedToken as error:
            raise self._build_token_error(*_diagnose_unexpected_token(error.token, previous, open_brackets)) from None

    def _convert_node(self, node: Tree, depth: int) -> Formula:
        children: list[Any] = node.children
        if node.data == "term":
            self._count_term(children[1])
            return self._build_term(*children)
        if node.data == "condition":
            self._count_term(children[0])
            return children[0].value
        if depth == MAX_DEPTH:
            cause = ngettext(
                "A formula can be nested at most %(limit)s level deep",
                "A formula can be nested at most %(limit)s levels deep",
                MAX_DEPTH,
            ) % {"limit": format_thousands(MAX_DEPTH)}
            raise self._build_error(cause, node.meta.start_pos, node.meta.end_pos)
        operands = [self._convert_node(child, depth + 1) for child in children]
        if node.data == "negation":
            return Not(operands[0])
        return build_conjunction(operands) if node.data == "conjunction" else build_disjunction(operands)

    def _count_term(self, token: Token) -> None:
        self.term_count += 1
        if self.term_count > MAX_TERMS:
            cause = ngettext(
                "A formula can have at most %(limit)s term", "A formula can have at most %(limit)s terms", MAX_TERMS
            ) % {"limit": format_thousands(MAX_TERMS)}
            raise self._build_token_error(cause, token)

    def _build_term(self, prefix: Token | None, body: Token, *modifiers: Token) -> Term:
        normalized_prefix = "".join((prefix or "").lower().split())
        if prefix and normalized_prefix not in (*_SCOPE_BY_PREFIX, *_CONCEPT_PREFIXES):
            raise self._build_token_error(
                _("“%(text)s” is not one of “title:”, “lead:” and “concept:”") % _build_text_params(prefix), prefix
            )
        if normalized_prefix in _CONCEPT_PREFIXES:
            name = self._resolve_concept_name(body)
            return Concept(
                name, self._parse_modifiers(modifiers, "@", _("A concept cannot take “%(sign)s”")).get("@", 0)
            )
        lemmas = self._parse_lemmas(body)
        modifier_values = self._parse_modifiers(
            modifiers, "*@" if len(lemmas) == 1 else "*", _("A phrase cannot take “%(sign)s”")
        )
        return Words(
            lemmas, _SCOPE_BY_PREFIX[normalized_prefix], modifier_values.get("*", 1), modifier_values.get("@", 0)
        )

    def _resolve_concept_name(self, body: Token) -> str:
        name = unquote_text(body)
        if not name.strip():
            raise self._build_token_error(_("The concept has no name"), body)
        if self.thesaurus is None or (concept := self.thesaurus.find_concept(name)) is None:
            return name
        return self.thesaurus.names[concept]

    def _parse_lemmas(self, body: Token) -> tuple[str, ...]:
        text = unquote_text(body)
        forms = split_words(text)
        if not forms:
            raise self._build_token_error(_("“%(text)s” has no letters or digits") % _build_text_params(body), body)
        if body[0] in "-−!":  # negation in other query languages; ignoring it would invert the meaning
            raise self._build_token_error(_("Write “not” in place of “%(sign)s”") % {"sign": body[0]}, body)
        if self.index is None:
            return tuple(forms)
        # An all-caps phrase (the paper's notation) is read as a headline, unless it consists only of acronyms.
        if text.isupper() and " ".join(self.index.analyzer.lemmatize_phrase(text)) != text:
            forms = self.index.analyzer.extract_word_forms(text)
        return tuple(map(self.index.get_canonical_word, forms))

    def _parse_modifiers(
        self, modifiers: tuple[Token, ...], allowed_signs: str, disallowed_message: str
    ) -> dict[str, int]:
        modifier_values = {}
        for modifier in modifiers:
            sign, digits = modifier[0], modifier[1:]
            valid_range = _MODIFIER_RANGES[sign]
            if sign not in allowed_signs:
                raise self._build_token_error(disallowed_message % {"sign": sign}, modifier)
            if sign in modifier_values:
                raise self._build_token_error(_("A term can take “%(sign)s” only once") % {"sign": sign}, modifier)
            if not re.fullmatch(r"[0-9]{1,9}", digits) or int(digits) not in valid_range:
                cause = _("“%(sign)s” needs a whole number from %(least)d to %(most)d after it")
                raise self._build_token_error(
                    cause % {"sign": sign, "least": valid_range[0], "most": valid_range[-1]}, modifier
                )
            modifier_values[sign] = int(digits)
        return modifier_values

    def _build_token_error(self, cause: str, token: Token) -> FormulaError:
        return self._build_error(cause, token.start_pos or 0, token.end_pos or 0)

    def _build_error(self, cause: str, start: int, end: int) -> FormulaError:
        lines = self.text[:start].split("\n")
        if "\n" in self.text.rstrip():
            message_format = _("%(cause)s (line %(line)d, column %(column)d).")
        else:
            message_format = _("%(cause)s (column %(column)d).")
        return FormulaError(
            message_format % {"cause": cause, "line": len(lines), "column": len(lines[-1]) + 1}, start, end
        )


def _diagnose_unexpected_token(token: Token, previous: Token | None, open_brackets: list[Token]) -> tuple[str, Token]:
    """Return the error message for the unexpected `token`, and the token to highlight."""
    if token.type == "MODIFIER":
        return _("“%(text)s” must follow a word, a phrase or a concept") % _build_text_params(token), token
    if previous is not None and previous.type == "PREFIX":
        message = _("“%(text)s” needs one word, or words in quotation marks, after it")
        return message % _build_text_params(previous), previous
    if previous is not None and previous.type in ("_AND", "_OR", "_NOT"):
        return _("“%(text)s” needs a term after it") % _build_text_params(previous), previous
    if token.type in ("_AND", "_OR"):
        return _("“%(text)s” needs a term before it") % _build_text_params(token), token
    if token.type == "_CLOSE":
        return (
            (_("The brackets are empty"), open_brackets[-1])
            if open_brackets
            else (_("This bracket closes nothing"), token)
        )
    return _("This bracket is never closed"), open_brackets[-1]


def unquote_text(text: str) -> str:
    """Return a WORD token unchanged, and the contents of a QUOTED token."""
    if text[0] not in QUOTATION_MARKS:
        return str(text)
    return text[1:-1].replace('""', '"') if text[0] == '"' else text[1:-1]


def _build_text_params(text: str) -> dict[str, str]:
    return {"text": text if len(text) <= 30 else f"{text[:30]}…"}
