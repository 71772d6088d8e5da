"""The labels that a document would have after its most probable correction."""

import numpy as np

from review.ranking.result import Ranking
from review.swaps import Swap, find_swap_partners, select_default_topics


def list_corrected_columns(ranking: Ranking, rows: np.ndarray, is_single_label: bool) -> list[list[int]]:
    """Return the label columns of each of `rows` of `ranking`, supposing that its given labels are wrong."""
    ranking, corrections = ranking.select_rows(rows), []
    for row, stop in enumerate(np.cumsum(ranking.cell_counts).tolist()):
        cells = slice(stop - ranking.cell_counts[row], stop)
        columns = ranking.topic_indices[cells]
        probabilities = dict(zip(columns.tolist(), ranking.probabilities[cells].tolist(), strict=True))
        given = set(columns[ranking.is_given[cells]].tolist())
        if is_single_label:
            corrections.append([_choose_only_label(probabilities, given)])
        else:
            removed, added = ranking.swap_topics[row].tolist()
            swap_probability = float(ranking.swap_probabilities[row])
            swap = Swap(removed, added, swap_probability, probabilities.get(added, 0), len(given) == 1)
            corrections.append(sorted(given ^ _choose_changes(probabilities, given, swap)))
    return corrections


def _choose_only_label(probabilities: dict[int, float], given: set[int]) -> int:
    """The most probable label that makes a correction. `probabilities` are those of a change, by column."""
    posteriors = {column: abs((column in given) - probability) for column, probability in probabilities.items()}
    return max(posteriors, key=lambda column: (given != {column}, posteriors[column]))


def _choose_changes(probabilities: dict[int, float], given: set[int], swap: Swap) -> set[int]:
    """The changes that the review screen preselects, or else the most probable one with the other half of its swap."""
    additions = {column: probability for column, probability in probabilities.items() if column not in given}
    partners = find_swap_partners(swap, additions, {column: probabilities[column] for column in given})
    if defaults := select_default_topics(probabilities, partners):
        return set(defaults)
    top_column = max(probabilities, key=probabilities.__getitem__)
    return {top_column, partners.get(top_column, top_column)}
