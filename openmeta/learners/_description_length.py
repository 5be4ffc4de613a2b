"""The bits that RIPPER needs to describe a rule set for one class and its errors.

Cohen (1995) gives the cost of a rule, and Quinlan (1995) that of the errors, half of which he expects to be false
positives. Two details come from the lengths that Weka's JRip prints with `-D`: that half is the class's share of the
rows, and a rule's number of conditions k takes log2 k + 2 log2 log2 k bits.
"""

import math

import numpy as np

from openmeta.learners._kernel import kernel


@kernel
def _subset_bits(size: float, chosen: float, chance: float) -> float:
    bits = 0.0
    if chosen > 0 and chance > 0:
        bits -= chosen * math.log2(chance)
    if size > chosen and chance < 1:
        bits -= (size - chosen) * math.log2(1 - chance)
    return bits


@kernel
def rule_bits(length: float, possible_conditions: float) -> float:
    """The bits that name a rule's conditions, halved because attributes are redundant."""
    if length == 0:
        return 0.0
    length_bits = math.log2(length) + (2 * math.log2(math.log2(length)) if length > 1 else 0.0)
    return (length_bits + _subset_bits(possible_conditions, length, length / possible_conditions)) / 2


@kernel
def error_bits(
    negatives: float, positives: float, false_positives: float, true_positives: float, share: float
) -> float:
    """The bits that name the errors, when `share` of them are expected to be false positives."""
    covered = false_positives + true_positives
    uncovered = max(negatives + positives - covered, 0.0)
    false_negatives = positives - true_positives
    errors = false_positives + false_negatives
    if covered > uncovered:
        covered_chance, uncovered_chance = share * errors / covered, false_negatives / uncovered
    else:
        covered_chance, uncovered_chance = false_positives / covered, (1 - share) * errors / uncovered
    return (
        math.log2(covered + uncovered + 1)
        + _subset_bits(covered, false_positives, covered_chance)
        + _subset_bits(uncovered, false_negatives, uncovered_chance)
    )


@kernel
def drop_costly_rules(
    counts: np.ndarray,
    bits: np.ndarray,
    candidates: np.ndarray,
    share: float,
    check_error_rate: bool,
    kept: np.ndarray,
) -> float:
    """Drop each candidate in turn unless it pays for itself; mark that in `kept` and return the bits that remain.

    `counts` holds the negative and the positive weight that each rule is the first to cover, and then the rest.
    """
    negatives, positives = counts[len(bits), 0], counts[len(bits), 1]
    false_positives = true_positives = total = 0.0
    for rule in range(len(bits)):
        kept[rule] = True
        false_positives += counts[rule, 0]
        true_positives += counts[rule, 1]
        total += bits[rule]
    negatives += false_positives
    positives += true_positives
    errors = error_bits(negatives, positives, false_positives, true_positives, share)
    for rule in candidates:
        wrong, right = counts[rule, 0], counts[rule, 1]
        without = error_bits(negatives, positives, false_positives - wrong, true_positives - right, share)
        if without <= errors + bits[rule] or (check_error_rate and wrong >= right):
            kept[rule] = False
            false_positives -= wrong
            true_positives -= right
            errors = without
            total -= bits[rule]
    return total + errors
