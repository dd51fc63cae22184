"""SAM 2.1, asked which region a few points belong to."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from transformers import Sam2Config, Sam2Model

from toothstudio.devices import fast_precision, on_best_device
from toothstudio.errors import InputError
from toothstudio.palate.regions import Ask

# Half of what SAM was trained on, and several times faster. The palate is large and has a plain outline.
_SIDE = 512
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


class Sam:
    def __init__(self, folder: Path) -> None:
        try:
            config: Any = Sam2Config.from_pretrained(folder, local_files_only=True)
            config.prompt_encoder_config.image_size = _SIDE
            config.vision_config.backbone_feature_sizes = [[_SIDE // step] * 2 for step in (4, 8, 16)]
            self._model = Sam2Model.from_pretrained(
                folder, config=config, local_files_only=True, use_safetensors=True
            ).eval()
        except Exception as error:  # Three libraries parse these files, each with errors of its own.
            raise InputError(f"SAM 2.1 cannot be read from {folder}. Copy or download it again.") from error

    def look_at(self, image: np.ndarray) -> Ask:
        """The looking is slow, and each question about the picture is quick."""
        size = image.shape[1::-1]
        square = (cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) / 255 - _MEAN) / _DEVIATION
        pixels = torch.tensor(square, dtype=torch.float32).permute(2, 0, 1)[None]

        def embed(device: torch.device) -> list[torch.Tensor]:
            with torch.inference_mode(), fast_precision(device):
                return self._model.to(device).get_image_embeddings(pixels.to(device))

        embeddings = on_best_device(embed)

        def ask(points: np.ndarray, box: np.ndarray | None) -> tuple[list[np.ndarray], np.ndarray]:
            def run(device: torch.device) -> list[np.ndarray]:
                def scaled(places: np.ndarray) -> torch.Tensor:
                    return torch.tensor(places / size * _SIDE, dtype=torch.float32, device=device)

                with torch.inference_mode(), fast_precision(device):
                    answer = self._model.to(device)(
                        image_embeddings=[each.to(device) for each in embeddings],
                        input_points=scaled(points)[None, None],
                        input_labels=torch.ones((1, 1, len(points)), dtype=torch.long, device=device),
                        input_boxes=None if box is None else scaled(box).view(1, 1, 4),
                    )
                return [each[0, 0].float().cpu().numpy() for each in (answer.pred_masks, answer.iou_scores)]

            logits, scores = on_best_device(run)
            return [cv2.resize(logit, size) for logit in logits], scores

        return ask
