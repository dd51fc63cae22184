"""How the matcher learns: first on parts of palates, which is quick, then on whole ones."""

import numpy as np
import torch
from kornia.feature import LoFTR
from torch import Tensor

from toothstudio.devices import fast_precision
from toothstudio.palate.matcher_network import CELL
from toothstudio.training.loop import Moment
from toothstudio.training.matcher_pairs import DrawPair

WHOLE_PIXELS = 232
_PARTS, _WHOLES = (4, 112), (1, WHOLE_PIXELS)
"""Pairs in a step, and their side in pixels."""
_WHOLES_FROM = 0.45
_FINE_EACH = 400
_PALATE_CELLS = 36


def matcher_loss(
    network: LoFTR, draw: DrawPair, rng: np.random.Generator, moment: Moment
) -> dict[str, Tensor]:
    """LoFTR's two losses: the true cell under the dual softmax, and the place within its window."""
    count, size = _WHOLES if moment.share >= _WHOLES_FROM and moment.step % 3 else _PARTS
    pairs = [draw(rng, size, CELL) for _ in range(count)]
    device, side = next(network.parameters()).device, size // CELL
    pictures = torch.from_numpy(np.concatenate([pair.pictures for pair in pairs])).to(device)[:, None]
    truth = torch.from_numpy(np.array([pair.matches for pair in pairs])).to(device).flatten(1, 2)
    if not truth.isfinite().any():  # Two real pictures may share no tissue that was well seen.
        return matcher_loss(network, draw, rng, moment)
    batch, first = truth[..., 0].isfinite().nonzero().T
    cells = (truth[batch, first] / CELL).round().clamp(max=side - 1)
    second = (cells[:, 1] * side + cells[:, 0]).long()
    with fast_precision(device):
        coarse, fine = network.backbone(pictures.contiguous(memory_format=torch.channels_last))
        # A part may lie anywhere in a whole picture, and the two pictures are cropped apart.
        corners = rng.integers(_PALATE_CELLS - side, size=(count, 1, 2)) + rng.integers(4, size=(count, 2, 2))
        places = [
            network.pos_encoding.pe[0, :, y : y + side, x : x + side] for x, y in corners.reshape(-1, 2)
        ]
        tokens = (coarse + torch.stack(places)).flatten(2).mT.contiguous()
        one, other = network.loftr_coarse(tokens[::2], tokens[1::2])
    scores = one.float() @ other.float().mT / (one.shape[2] * network.coarse_matching.temperature)
    surprise = scores.logsumexp(2)[batch, first] + scores.logsumexp(1)[batch, second]
    surprise = surprise - 2 * scores[batch, first, second]

    some = torch.from_numpy(rng.permutation(len(batch))[:_FINE_EACH]).to(device)
    stride = network.config["resolution"][1]
    ids = {"b_ids": batch[some], "i_ids": first[some], "j_ids": second[some]}
    windows = network.fine_preprocess(
        fine[::2], fine[1::2], one, other, ids | {"stride_c": CELL, "stride_f": stride}
    )
    centres = CELL * cells[some]
    found = {"mkpts0_c": centres, "mkpts1_c": centres, "mconf": some, "stride_f": stride}
    network.fine_matching(windows[0].float(), windows[1].float(), found)
    shift = found["expec_f"][:, :2] * stride * (network.config["fine_window_size"] // 2)
    miss = (centres + shift - truth[batch, first][some]).square().sum(1)
    return {"coarse": surprise.mean() / 2, "fine": (miss + 0.1).log().mean() / 2}
