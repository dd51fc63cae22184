"""What the fusing worker hands back. It stands apart so that the receiver need not load Open3D."""

from dataclasses import dataclass

import numpy as np

from toothstudio.geometry.mesh import Mesh


@dataclass(frozen=True, eq=False)
class FusedJaw:
    jaw: str
    transform: np.ndarray
    meshes: dict[str, Mesh]
    """They may still pass a little way into their neighbours."""
    reasons: dict[str, str]
    """For each tooth in the scan, why it was left. Empty if it was fused."""
    gaps_mm: np.ndarray
    """From points spread over the scanned crowns to the CBCT's."""
    error_map: Mesh
