"""Why a clip cannot give a trustworthy surface, and how to film it again."""

from collections.abc import Sequence

from toothstudio.errors import InputError

HOW_TO_FILM = (
    "Film again for 10 to 20 seconds with the torch on. Keep the palate sharp and in the middle of the "
    "picture, and move the phone (or tilt the mirror) slowly round a circle about as wide as your hand."
)
TOO_FEW_FRAMES = "Too few frames show the palate sharply, one after the other."
TOO_LITTLE_PARALLAX = (
    "The palate was seen from almost one direction only, or shows too little pattern to be followed further, "
    "so its depth cannot be measured."
)
TOO_SMALL = (
    "The palate is too small in the picture to be measured. Check that all of it is marked. If the video "
    "came through a messenger, ask for the original file; otherwise hold the phone closer."
)
PASSED = "The whole gum ridge was seen, and the views agree on its shape."
NOT_JUDGED = "The surface was not taken as a palate, so its ridges were not checked."
RIDGES_NOT_FOUND = (
    "The gum ridges could not be recognised, so it is not known whether all of them were seen. If the mesh "
    "shows the whole palate, mark its landmarks. Otherwise film again with both ridges in the picture."
)
TOO_ROUGH = (
    "The gum ridge was not measured closely enough for a plate. Film again, closer and sharper, with the "
    "torch on, round a full circle about as wide as your hand."
)
TOO_SMOOTH = (
    "The smoothing flattens the gum ridges too much for a plate. Lower its radius, or raise its order."
)
# For each stretch of the ridge: its name, and what brings it into view.
_STRETCHES = {
    "left back": ("at the back on the baby's left", "open the mouth wider and aim further back"),
    "left middle": ("on the baby's left side", "hold the left cheek further out"),
    "front": ("in front", "lift the upper lip clear"),
    "right middle": ("on the baby's right side", "hold the right cheek further out"),
    "right back": ("at the back on the baby's right", "open the mouth wider and aim further back"),
}


def film_unseen(parts: Sequence[str]) -> str:
    places, remedies = ([_STRETCHES[part][column] for part in parts] for column in range(2))
    return (
        f"Part of the gum ridge was not seen: {_listed(places)}. Film again, and {_listed(remedies)}. "
        "Keep that part in the picture, with no finger over it, while the phone goes once round its circle."
    )


def wrong_side(shown: str, stated: str | None) -> str:
    return (
        f"The mesh shows the cleft on the baby's {shown}, but it was given as on the {stated}. A mirror "
        "swaps the two: check whether the palate was filmed through one, and run it with the right setting."
    )


def _listed(phrases: Sequence[str]) -> str:
    phrases = list(dict.fromkeys(phrases))
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def film_again(cause: str) -> InputError:
    return InputError(f"{cause} {HOW_TO_FILM}")
