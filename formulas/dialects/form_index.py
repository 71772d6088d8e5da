"""Documents indexed by their word forms as written, and by a search engine's tokens."""

import string
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from scipy import sparse

from corpus.text.array_utils import assign_ids, compute_offsets, concatenate_ranges, make_id_map
from corpus.text.batch_analyzer import BatchAnalyzer
from corpus.text.index import TokenIndex
from corpus.text.version import ANALYZER_VERSION
from formulas.dialects.tokens import lowercase_form, split_tokens
from formulas.language.evaluator import find_occurrences, match_formula, pack_to_integer
from formulas.language.tree import Or, Scope, Words

MAX_INITIALS = 100


class FormIndex:
    """`index` with the lowercased spelling of each of its tokens, which a `TokenIndex` does not store."""

    def __init__(self, index: TokenIndex, documents: Iterable[tuple[str, str]]) -> None:
        """`documents` are the (title, text) pairs of the rows of `index`."""
        if index.analyzer_version != ANALYZER_VERSION:  # its word boundaries may differ
            documents = list(documents)
            index = TokenIndex.from_documents(documents, index.language)
        forms, form_ids, starts = BatchAnalyzer(index.language).extract_forms(chain.from_iterable(documents))
        if not np.array_equal(starts[::2], index.starts):
            raise ValueError(f"documents are not the rows of index: {len(form_ids)} and {len(index.tokens)} tokens")
        self.index, self._spelling_map = index, make_id_map()
        self._spelling_ids = assign_ids(self._spelling_map, map(lowercase_form, forms)).take(form_ids)  # (n_tokens,)
        self._spellings: list[str] = list(self._spelling_map)
        # (n_lemmas, n_spellings) occurrence counts
        self._counts = sparse.csr_array(
            (np.ones(len(form_ids), np.int32), (index.tokens, self._spelling_ids)),
            (len(index.vocabulary), len(self._spellings)),
        ).copy()  # releases the buffers of the summed duplicates
        self._spelling_counts = self._counts.sum(axis=0)

    @classmethod
    def from_documents(cls, documents: Sequence[tuple[str, str]], language: str) -> FormIndex:
        return cls(TokenIndex.from_documents(documents, language), documents)

    def count_spellings(self, words: tuple[str, ...]) -> dict[str, int]:
        """Return the occurrence count of each spelling of a word or a phrase."""
        if len(words) == 1:
            lemma_id = self.index.find_word(words[0])
            entries = slice(*self._counts.indptr[lemma_id : lemma_id + 2]) if lemma_id >= 0 else slice(0)
            spelling_ids, counts = self._counts.indices[entries], self._counts.data[entries]
            return dict(zip(map(self._spellings.__getitem__, spelling_ids.tolist()), counts.tolist(), strict=True))
        rows, offsets = find_occurrences(Words(words), self.index)
        positions = (self.index.starts[rows] + offsets)[:, None] + np.arange(len(words))
        phrases, counts = np.unique(self._spelling_ids[positions], axis=0, return_counts=True)
        spellings = (" ".join(map(self._spellings.__getitem__, phrase)) for phrase in phrases.tolist())
        return dict(zip(spellings, counts.tolist(), strict=True))

    def get_total_count(self, spelling: str) -> int:
        """Return the occurrence count of a word's spelling, for all lemmas: "us" is a pronoun and an acronym."""
        return int(self._spelling_counts[self._spelling_map[spelling]]) if spelling in self._spelling_map else 0

    def list_containing_words(self, spelling: str) -> list[str]:
        """Return the longer words inside which an engine finds `spelling`: "don't" for "don", and 足球 for 球."""
        tokens = split_tokens(spelling)
        phrase = f" {' '.join(tokens)} "
        candidates = self._compounds_by_token.get(tokens[0], {})
        return [word for word, word_phrase in candidates.items() if phrase in word_phrase and phrase != word_phrase]

    def match_spellings(self, spellings: Iterable[str], scope: Scope) -> int:
        """Return the bitset of the documents in which an engine finds any of `spellings`."""
        vocabulary = self._engine_index.word_to_id
        # An unknown token is skipped here, or the evaluator would look up its lemma.
        phrases = (tokens for tokens in map(split_tokens, spellings) if all(token in vocabulary for token in tokens))
        return pack_to_integer(match_formula(Or(tuple(Words(tokens, scope) for tokens in phrases)), self._engine_index))

    @cached_property
    def initials(self) -> list[str]:
        """ASCII letters and digits, and the other characters that the most frequent tokens start with."""
        index = self._engine_index
        order = np.argsort(-np.bincount(index.tokens, minlength=len(index.words)), kind="stable")
        frequent = (index.words[token_id][0] for token_id in order.tolist())
        initials = dict.fromkeys(chain(string.ascii_lowercase, string.digits, filter(str.isalnum, frequent)))
        return sorted(list(initials)[:MAX_INITIALS])

    @cached_property
    def initials_bitset(self) -> int:
        """The documents with a token that starts with one of `initials`."""
        index, initials = self._engine_index, set(self.initials)
        has_initial = np.fromiter((token[0] in initials for token in index.words), bool, len(index.words))
        return pack_to_integer(np.diff(compute_offsets(has_initial[index.tokens])[index.starts]) > 0)

    @cached_property
    def _compounds_by_token(self) -> dict[str, dict[str, str]]:
        """For each token, the words of several tokens that have it, with their tokens enclosed in spaces."""
        compounds: dict[str, dict[str, str]] = defaultdict(dict)
        for word in self._spellings:
            if len(tokens := split_tokens(word)) > 1:
                for token in tokens:
                    compounds[token][word] = f" {' '.join(tokens)} "
        return compounds

    @cached_property
    def _engine_index(self) -> TokenIndex:
        """The same documents with an engine's tokens as the vocabulary, which is unsorted."""
        token_map, token_lists = make_id_map(), list(map(split_tokens, self._spellings))
        token_ids = assign_ids(token_map, chain.from_iterable(token_lists))
        sizes = np.fromiter(map(len, token_lists), np.int32)
        token_counts = sizes.take(self._spelling_ids)
        tokens = token_ids.take(concatenate_ranges(compute_offsets(sizes).take(self._spelling_ids), token_counts))
        offsets, index = compute_offsets(token_counts), self.index
        starts = offsets[index.starts]
        title_lengths = (offsets[index.starts[:-1] + index.title_lengths] - starts[:-1]).astype(np.int32)
        return TokenIndex(list(token_map), tokens, starts, title_lengths, list(token_map), index.language)
