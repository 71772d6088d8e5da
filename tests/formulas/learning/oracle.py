"""Reference implementation of the paper's section 4.1 on Python sets, using the paper's variable names."""

from collections import defaultdict
from itertools import combinations

from corpus.text.analyzer import get_analyzer
from formulas.language.tree import EMPTY_FORMULA, Words, build_conjunction, build_disjunction


def build_postings(index):
    """Return the set of document rows for each lemma."""
    postings = defaultdict(set)
    for row in range(len(index)):
        for token in index.get_tokens(row).tolist():
            postings[index.vocabulary[token]].add(row)
    return postings


def fit_reference_formula(
    postings,
    positives,
    beta=5,
    alpha1=1,
    alpha2=10,
    alpha3=5,
    min_documents=5,
    max_conjuncts=20,
    max_terms=3,
    candidates=100,
):
    """Return the formula for `positives`, a set of document rows."""

    def compute_f1(matched):
        return 2 * len(matched & positives) / (len(matched) + len(positives))

    def match_conjunct(conjunct):
        return set.intersection(*(postings[word] for word in conjunct))

    def score_first_conjunct(conjunct):  # equation 3
        matched = match_conjunct(conjunct)
        true_positives = len(matched & positives)
        if not true_positives:
            return 0
        prec, recl = 100 * true_positives / len(matched), 100 * true_positives / len(positives)
        return 1 / (beta / prec + 1 / recl)

    def score_next_conjunct(conjunct):  # equations 7 to 13
        matched = match_conjunct(conjunct)
        added = matched - covered
        addf, addfr = len(added), len(added & positives)
        if not addfr:
            return 0
        recl = 100 * len(matched & positives) / len(positives)
        addprec = 100 * addfr / addf
        addrecl = 100 * addfr / (cntr - cntfr)
        return 1 / (alpha1 / recl + alpha2 / addprec + alpha3 / addrecl)

    def select_best(score):
        return max(conj_list, key=lambda conjunct: round(score(conjunct), 9))

    words = sorted(
        word
        for word, matched in postings.items()
        if len(matched) >= min_documents
        and matched & positives
        and word not in get_analyzer().stop_words
        and any(map(str.isalpha, word))
    )
    if not words:
        return EMPTY_FORMULA
    words.sort(key=lambda word: -compute_f1(postings[word]))
    conj_list = [(word,) for word in words]  # equation 4
    for length in range(2, max_terms + 1):
        conj_list += combinations(words[:candidates], length)

    formula = [select_best(score_first_conjunct)]  # equations 5 and 6
    covered = match_conjunct(formula[0])
    prefix_f1 = [compute_f1(covered)]
    while len(formula) < max_conjuncts:
        cntr, cntfr = len(positives), len(covered & positives)
        prec, recl = 100 * cntfr / len(covered), 100 * cntfr / cntr
        if (prec < 10 and recl > 90) or recl > 99:
            break
        conjunct = select_best(score_next_conjunct)  # equation 14
        if not score_next_conjunct(conjunct):
            break
        formula.append(conjunct)  # equation 15
        covered = covered | match_conjunct(conjunct)
        prefix_f1.append(compute_f1(covered))
    best_prefix = formula[: prefix_f1.index(max(prefix_f1)) + 1]
    return build_disjunction(build_conjunction(Words((word,)) for word in conjunct) for conjunct in best_prefix)
