"""What must be sure about a palate from a video before its plate is written: size, side and coverage."""

import numpy as np

from toothstudio.case.folder import Case
from toothstudio.case.record import Scale
from toothstudio.plate.analysis import Analysis
from toothstudio.plate.checks import Check
from toothstudio.plate.design import Design
from toothstudio.plate.ridges import PLAIN_GAP_MM

CONFIRM_SIDES = "Left and right confirmed"
"""The name of the check that `Design.sides_confirmed` passes."""

_LENGTHS_AGREE = 0.02
_MOST_UNCERTAINTY = 0.02
_SOURCES = {"lengths": "measured lengths", "scan": "a scan of the same day", "marker": "the marker"}
_OTHER_SIDE = {"left": "right", "right": "left"}
_CLEFTS = {
    "left": "a cleft on the left",
    "right": "a cleft on the right",
    "bilateral": "a cleft on both sides",
    "palate": "a cleft of the palate alone",
}


def check_source(
    case: Case | None, palate: Analysis, design: Design, scale_conflict: str = ""
) -> list[Check]:
    """A scanner neither mirrors nor scales, so a mesh file is held only to a cleft that was stated."""
    if case is None or case.scale is None:
        fault = _contradiction(palate, design.cleft, "unsure")
        return (
            [Check("Side", False, f"{fault} Check that this is the right patient's scan.")] if fault else []
        )
    stated = design.cleft or case.record.stages["surface"].settings.get("cleft")
    side = _check_side(palate, stated, case.findings("anatomy").get("side", "unsure"), design.sides_confirmed)
    scale = Check("Scale", False, scale_conflict) if scale_conflict else _check_scale(case.scale)
    return [scale, side, _check_seen(case)]


def _check_scale(scale: Scale) -> Check:
    name, remedy = "Scale", "Use the marker, a scan of the same day, or two long lengths."
    if scale.method == "lengths":
        ends = np.array([(length.start, length.end) for length in scale.lengths])
        spans = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
        sizes = np.array([length.mm for length in scale.lengths]) / spans
        # The same two points again would repeat any mistake in picking them.
        moved = np.minimum(
            *(np.linalg.norm(ends - first, axis=2).max(1) for first in (ends[0], ends[0, ::-1]))
        )
        if moved.max() * scale.mm_per_unit < 2:
            return Check(name, False, "The size rests on one length. Measure a second, between other points.")
        if (apart := np.ptp(sizes) / sizes.mean()) > _LENGTHS_AGREE:
            text = (
                f"The measured lengths disagree by {apart:.1%}, and must agree within {_LENGTHS_AGREE:.0%}."
            )
            return Check(name, False, f"{text} Measure them again.")
    text = f"The size is from {_SOURCES[scale.method]}, to ±{scale.uncertainty:.1%} (one standard error)"
    if scale.uncertainty > _MOST_UNCERTAINTY:
        return Check(name, False, f"{text}, but a plate needs {_MOST_UNCERTAINTY:.0%}. {remedy}")
    return Check(name, True, f"{text}.")


def _check_side(palate: Analysis, stated: str | None, prior_side: str, confirmed: bool) -> Check:
    """A mirrored plate cannot fit, and only a one-sided cleft shows whether the mesh is mirrored."""
    name = "Side"
    if stated is None:
        return Check(
            name, False, "Say which cleft the patient has (--cleft), so that left and right can be checked."
        )
    if fault := _contradiction(palate, stated, prior_side):
        remedy = (
            "Check the cleft's type and whether the video was filmed through a mirror, then run it again."
        )
        return Check(name, False, f"{fault} {remedy}")
    if stated in _OTHER_SIDE and palate.side == stated:
        return Check(name, True, f"The mesh shows {_CLEFTS[stated]}, as stated.")
    if confirmed:
        return Check(
            CONFIRM_SIDES, True, f"The user compared the mesh with the patient, who has {_CLEFTS[stated]}."
        )
    doubt = (
        f"The patient has {_CLEFTS[stated]}, but the mesh seems to show {_CLEFTS[palate.side]}."
        if palate.side not in (stated, "palate", "unsure")
        else "This cleft does not show whether the mesh is a mirror image."
    )
    remedy = "Compare the view marked left and right with the patient, then confirm it (--confirm-sides)."
    return Check(CONFIRM_SIDES, False, f"{doubt} {remedy}")


def _contradiction(palate: Analysis, stated: str | None, prior_side: str) -> str:
    if stated in _OTHER_SIDE and (other := _OTHER_SIDE[stated]) in (palate.side, prior_side):
        return f"The patient has {_CLEFTS[stated]}, but the mesh shows {_CLEFTS[other]}."
    if stated == "palate" and palate.ridges.dip[palate.ridges.in_gap].max(initial=0) > PLAIN_GAP_MM:
        return f"The patient has {_CLEFTS[stated]}, but the mesh shows a cleft through the gum ridge."
    return ""


def _check_seen(case: Case) -> Check:
    name, verdict = "Ridges seen", case.findings("surface").get("verdict")
    if not verdict or not verdict["judged"]:
        text = "This video was not checked as an infant's palate. Reconstruct it again, without --no-prior."
        return Check(name, False, text)
    return Check(name, bool(verdict["passed"]), verdict["text"])
