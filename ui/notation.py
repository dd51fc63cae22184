"""What teeth are called on screen. Cases and files always use FDI numbers."""

from collections.abc import Mapping
from typing import Literal

from toothstudio.case.numbers import PERMANENT, PRIMARY

Notation = Literal["FDI", "Universal", "Palmer"]
Jaw = Literal["upper", "lower"]

_UNIVERSAL = {fdi: str(index + 1) for index, fdi in enumerate(PERMANENT)} | {
    fdi: chr(ord("A") + index) for index, fdi in enumerate(PRIMARY)
}
_TYPES = ("central incisor", "lateral incisor", "canine", "first premolar", "second premolar")
_MOLARS = ("first molar", "second molar", "third molar")


def jaw_of(name: str) -> Jaw | None:
    """Of a numbered tooth, or of the base that a jaw's teeth stand on."""
    if name.isdigit():
        return "upper" if name[0] in "1256" else "lower"
    return "upper" if name.startswith("upper") else "lower" if name.startswith("lower") else None


def side_of(number: str) -> str:
    return "right" if number[0] in "1458" else "left"


def short_name(name: str, notation: Notation) -> str:
    """Palmer's bracket is written as letters, such as UR6."""
    if not name.isdigit() or notation == "FDI":
        return name.replace("unnumbered-", "?")
    if notation == "Universal":
        return _UNIVERSAL[int(name)]
    position = name[1] if name < "50" else "ABCDE"[int(name[1]) - 1]
    return f"{str(jaw_of(name))[0]}{side_of(name)[0]}".upper() + position


def long_name(name: str, notation: Notation) -> str:
    if not name.isdigit():
        return name.replace("unnumbered-", "unnumbered tooth ").replace("-", " ").capitalize()
    types = _TYPES + _MOLARS if name < "50" else [f"primary {word}" for word in _TYPES[:3] + _MOLARS]
    return f"{short_name(name, notation)}, {jaw_of(name)} {side_of(name)} {types[int(name[1]) - 1]}"


def by_reason(reasons: Mapping[str, str], notation: Notation) -> str:
    """A line for each reason, after the teeth that it is given for."""
    groups = {
        why: [short_name(n, notation) for n in reasons if reasons[n] == why] for why in reasons.values()
    }
    return "\n".join(f"{', '.join(names)}: {why}." for why, names in groups.items())
