"""What a row's turns say about its ratio, with no assumption on how noise is distributed."""

import math
import statistics
from dataclasses import dataclass

from measure import Row

ERROR_RATE = 0.05  # Of each bound.


@dataclass
class Ratio:
    """The median over the turns, and its bounds; those are infinite if the turns are too few."""

    median: float
    low: float
    high: float


def turns_outside_bound(turns: int) -> int | None:
    """The most that a sign test allows on the wrong side of a bound."""
    chance = 0.0
    for outside in range(turns + 1):
        chance += math.comb(turns, outside) / 2**turns
        if chance > ERROR_RATE:
            return outside - 1 if outside else None
    return None


def ratio_of(row: Row) -> Ratio:
    ours, theirs = row.sprof.values, row.peer.values
    if len(theirs) != len(ours):
        theirs = [row.peer.median] * len(ours)
    # A peer whose cost is lost in the noise is no evidence in our favour.
    ratios = sorted(own / other if other > 0 else math.inf for own, other in zip(ours, theirs))
    median = statistics.median(ratios)
    if len(ratios) == 1:  # A size or a count, which is measured once.
        return Ratio(median, median, median)
    outside = turns_outside_bound(len(ratios))
    if outside is None:
        return Ratio(median, -math.inf, math.inf)
    return Ratio(median, ratios[outside], ratios[-1 - outside])


def verdict_of(row: Row) -> str | None:
    if row.goal is None:
        return None
    ratio = ratio_of(row)
    if ratio.low >= row.goal if row.more_is_better else ratio.high <= row.goal:
        return "met"
    if ratio.high < row.goal if row.more_is_better else ratio.low > row.goal:
        return "missed"
    return "inconclusive"
