"""kornia's LoFTR, made small or as published, run on keyframes."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from kornia.feature.loftr.loftr import LoFTR, default_cfg
from safetensors.torch import load_file
from torch import Tensor

from toothstudio.devices import fast_precision
from toothstudio.errors import InputError
from toothstudio.palate.keyframes import Keyframe
from toothstudio.palate.matcher_input import pattern_of
from toothstudio.palate.matcher_weights import PUBLISHED

CELL = 8
"""Pixels between the points that LoFTR matches."""

_ACROSS_PIXELS = 288
"""The square root of the palate's area as LoFTR sees it. Finer than in training, for closer matches."""

_PUBLISHED: dict[str, Any] = default_cfg
_SMALL = _PUBLISHED | {
    "resnetfpn": {"initial_dim": 32, "block_dims": [32, 32, 64]},
    "coarse": {
        "d_model": 64,
        "nhead": 4,
        "layer_names": ["self", "cross"] * 2,
        "attention": "linear",
        "temp_bug_fix": True,
    },
    "match_coarse": _PUBLISHED["match_coarse"] | {"thr": 0.02, "border_rm": 0, "dsmax_temperature": 0.25},
    # Attention within the fine windows would cost more than the rest of a pair. A wider window pays better.
    "fine": {"d_model": 32, "nhead": 1, "layer_names": [], "attention": "linear"},
    "fine_window_size": 7,
    "fine_concat_coarse_feat": False,
}


def small_loftr() -> LoFTR:
    return LoFTR(None, _SMALL)


def load_loftr(weights: Path) -> LoFTR:
    """Of the bundled shape or the published one, whichever the file has. No code in the file is run."""
    try:
        if weights.suffix == ".safetensors":
            state = load_file(weights)
        else:
            state = torch.load(weights, "cpu", weights_only=True)["state_dict"]
        # The newest published weights differ only in how places are encoded, which the file does not say.
        mended = weights.stem == Path(PUBLISHED["indoor_new"]).stem
        published = _PUBLISHED | {"coarse": _PUBLISHED["coarse"] | {"temp_bug_fix": mended}}
        network = LoFTR(None, published) if any("loftr_fine" in name for name in state) else small_loftr()
        network.load_state_dict(state)
    except Exception as error:  # The two readers fail in many ways on a file of another kind.
        raise InputError(
            f"{weights.name} does not hold LoFTR's weights. Choose another file, or use the bundled model."
        ) from error
    return network.eval()


class Matcher:
    """Matches any two keyframes. It looks at each only once, when it is first needed."""

    def __init__(self, weights: Path, keyframes: Sequence[Keyframe], device: torch.device) -> None:
        self._network, self._device = load_loftr(weights), device
        self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._keyframes = keyframes
        self._published = bool(self._network.config["fine"]["layer_names"])
        self._scale = _ACROSS_PIXELS / np.sqrt(np.quantile([each.mask.sum() for each in keyframes], 0.75))
        self._masks = [self._scaled(each.mask.astype(np.float32)) > 0.99 for each in keyframes]
        self._features = cache(self._look)

    def cells(self, number: int) -> np.ndarray:
        """The coarse features of a keyframe's masked cells, without their places."""
        coarse = self._features(number)["coarse"]
        plain = (2 * coarse - self._network.pos_encoding(coarse))[0].permute(1, 2, 0).float().cpu().numpy()
        return plain[self._masks[number][::CELL, ::CELL]]

    @torch.inference_mode()
    def match(self, first: int, second: int) -> np.ndarray:
        """Matches × 2 keyframes × 2 pixels, all within the masks."""
        with fast_precision(self._device):
            found = self._network({"features0": self._features(first), "features1": self._features(second)})
        pixels = torch.stack([found["keypoints0"], found["keypoints1"]], 1).float().cpu().numpy()
        for side, number in enumerate((first, second)):
            mask = self._masks[number]
            x, y = np.clip(np.rint(pixels[:, side]).astype(int), 0, np.array(mask.shape[::-1]) - 1).T
            pixels = pixels[mask[y, x]]
        return (pixels + 0.5) / self._scale - 0.5

    @torch.inference_mode()
    def _look(self, number: int) -> dict[str, Tensor]:
        grey = self._scaled(
            cv2.cvtColor(self._keyframes[number].image.astype(np.float32), cv2.COLOR_RGB2GRAY)
        )
        picture = grey / 255 if self._published else pattern_of(grey, self._masks[number])
        batch = torch.from_numpy(picture).to(self._device)[None, None]
        with fast_precision(self._device):
            return self._network.extract_features(batch)

    def _scaled(self, image: np.ndarray) -> np.ndarray:
        """Padded to a few sizes, since torch prepares its convolutions anew for each."""
        way = cv2.INTER_AREA if self._scale < 1 else cv2.INTER_LINEAR
        small = cv2.resize(image, None, fx=self._scale, fy=self._scale, interpolation=way)
        return np.pad(small, [(0, -side % (2 * CELL)) for side in small.shape])
