"""Swaps of one label for another, and the selection of the suggested changes that are accepted by default."""

from collections.abc import Mapping
from dataclasses import dataclass

DEFAULT_THRESHOLD = 0.5  # a change with a higher probability is preselected


@dataclass(frozen=True)
class Swap:
    """A document's most probable swap, as the run scored it."""

    removed: int  # topic id
    added: int
    probability: float
    added_probability: float  # that `added` is missing, with or without the removal
    is_only_label: bool  # whether `removed` is the document's only label


def find_swap_partners(swap: Swap, additions: Mapping[int, float], removals: Mapping[int, float]) -> dict[int, int]:
    """Map each change that is more probable as half of a swap than alone to the other half's topic id.

    `additions` and `removals` are the open changes' probabilities, by topic id. A run stores only the most probable
    swap, so other additions are assumed to replace an only label at the same rate as `swap.added`.
    """
    if swap.removed not in removals or not swap.probability:
        return {}
    swap_fraction = swap.probability / max(swap.added_probability, swap.probability)
    swap_probabilities = {
        topic_id: min(swap.probability, swap_fraction * probability)
        for topic_id, probability in additions.items()
        if swap.is_only_label or topic_id == swap.added
    }
    partner_ids = {
        topic_id: swap.removed
        for topic_id, joint_probability in swap_probabilities.items()
        if joint_probability > additions[topic_id] / 2
    }
    if sum(swap_probabilities.values()) > removals[swap.removed] / 2:
        partner_ids[swap.removed] = max(swap_probabilities, key=swap_probabilities.__getitem__)
    return partner_ids


def select_default_topics(probabilities: Mapping[int, float], partner_ids: Mapping[int, int]) -> list[int]:
    """The topic ids whose change exceeds `DEFAULT_THRESHOLD`. Half of a swap is selected only with its partner."""
    selected = [topic_id for topic_id, probability in probabilities.items() if probability > DEFAULT_THRESHOLD]
    while unpaired := {topic_id for topic_id in selected if partner_ids.get(topic_id, topic_id) not in selected}:
        selected = [topic_id for topic_id in selected if topic_id not in unpaired]
    return selected
