"""Guesses the mistake from how a wrong slope relates to the true one."""

from math import isclose, isfinite

from engine.check.differences import Slope


def describe(claim: float, slope: Slope, elsewhere: tuple[float, Slope] | None = None) -> str:
    """The likely mistake. A claim and a slope from `elsewhere` tell a factor from a term."""
    if not isfinite(claim):
        return "it is not a finite number"
    if slope.admits(-claim):
        return "a wrong sign"
    if claim == 0:
        return "a missing term, as nothing is passed on"
    if slope.kink:
        return "at a kink, the gradient must lie between the two slopes"
    if slope.admits(0.0):
        return "a term too many, as the slope is 0 here"
    factor, term = claim / slope.value, f"a missing term of {slope.value - claim:.6g}"
    if elsewhere is None:
        return f"a factor of {factor:.6g}, or {term}"
    other_claim, other = elsewhere
    uncertainty = other.bound + abs(other.value) * slope.bound / abs(slope.value)
    if isclose(other_claim / factor, other.value, abs_tol=uncertainty):
        return f"a constant factor, as it is {factor:.6g} times the true slope"
    return f"{term}, or a wrong formula, as the ratio to the true slope varies"
