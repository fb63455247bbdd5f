"""The evidence of several looks at one face, taken together.

Looks at one face err alike, so their scores are averaged and never added. An average varies no
more than one look does, and little from each look to the next, so many looks can share one test.
"""

from dataclasses import replace

from morf_dist.core.results import Result

CANDIDATES = 5
"""How many candidates a look needs to have, if the gallery has as many people."""
_LEAST_WEIGHT = 0.01


def pooled(look: Result, earlier: list[Result]) -> Result:
    """`look`, with its name only if that person's scores pass their thresholds on average.

    The better a frame's quality, the more it counts. The result's threshold is what the look
    needed, after making up for the `earlier` ones. They never lower it, since they may be of
    someone else.
    """
    if look.threshold is None or look.score is None:
        return look
    name = look.candidates[0].subject
    shortfall = sum(_weight(each) * _shortfall(each, name) for each in earlier) / _weight(look)
    threshold = look.threshold + max(shortfall, 0)
    subject = look.subject if shortfall <= 0 or look.score > threshold else None
    return replace(look, subject=subject, threshold=float(f"{threshold:.6g}"))


def _shortfall(look: Result, name: str) -> float:
    """Someone who is not among the candidates is taken to be just behind the last."""
    if look.threshold is None:
        return 0
    own = next((each for each in look.candidates if each.subject == name), look.candidates[-1])
    return look.threshold - own.score


def _weight(look: Result) -> float:
    return 1 if look.quality is None else max(look.quality, _LEAST_WEIGHT)
