"""Why a clip cannot give a trustworthy surface, and how to film it again."""

from toothstudio.errors import InputError

HOW_TO_FILM = (
    "Film again for 10 to 20 seconds with the torch on. Keep the palate sharp and in the middle of the "
    "picture, and move the phone (or tilt the mirror) slowly round a circle about as wide as your hand."
)
TOO_FEW_FRAMES = "Too few frames show the palate sharply, one after the other."
TOO_LITTLE_PARALLAX = "The palate was seen from almost one direction only, so its depth cannot be measured."
TOO_SMALL = (
    "The palate is too small in the picture to be measured. Check that all of it is marked. If the video "
    "came through a messenger, ask for the original file; otherwise hold the phone closer."
)


def film_again(cause: str) -> InputError:
    return InputError(f"{cause} {HOW_TO_FILM}")
