"""How the matcher learns: first on parts of palates, which is quick, then on whole ones."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from kornia.feature import LoFTR
from torch import Tensor

from toothstudio.devices import fast_precision
from toothstudio.palate.matcher_network import CELL, small_loftr
from toothstudio.palate.matcher_weights import NAME
from toothstudio.training.loop import train
from toothstudio.training.matcher_pairs import PairMaker

_PARTS, _WHOLES = (4, 112), (1, 232)
"""Pairs in a step, and their side in pixels."""
_WHOLES_FROM = 0.45
_FINE_EACH = 400
_PALATE_CELLS = 36


def train_matcher(views: Path, folder: Path, steps: int) -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # A sharp softmax is full of them, and a CPU is slow at them.
    folder.mkdir(parents=True, exist_ok=True)
    network = small_loftr()
    for layer in network.loftr_coarse.layers:  # Attention starts quiet, so the features learn first.
        torch.nn.init.constant_(layer.get_parameter("norm2.weight"), 0.1)
    losses = partial(matcher_loss, network, PairMaker(views), wholes_from=round(_WHOLES_FROM * steps))
    train(network, losses, steps, folder / f"{NAME}.safetensors")


def matcher_loss(
    network: LoFTR, maker: PairMaker, rng: np.random.Generator, step: int, wholes_from: int
) -> dict[str, Tensor]:
    """LoFTR's two losses: the true cell under the dual softmax, and the place within its window."""
    count, size = _WHOLES if step >= wholes_from and step % 3 else _PARTS
    pairs = [maker.pair(rng, size, CELL) for _ in range(count)]
    device, side = next(network.parameters()).device, size // CELL
    pictures = torch.from_numpy(np.concatenate([pair.pictures for pair in pairs])).to(device)[:, None]
    truth = torch.from_numpy(np.array([pair.matches for pair in pairs])).to(device).flatten(1, 2)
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
