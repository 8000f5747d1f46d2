"""SAM 2.1 (Ravi et al., 2024), as an optional source of better masks."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image

from shapebm.arrays import Floats, Labels, Points
from shapebm.errors import ShapeBMError, first_line
from shapebm.progress import Progress, no_progress
from shapebm.segmentation.alternation import Hints
from shapebm.segmentation.crop import Crop
from shapebm.segmentation.hub_download import download_files
from shapebm.segmentation.outline_network import SIDE

SAM_NAME, SAM_MEGABYTES = "facebook/sam2.1-hiera-tiny", 156

_FILES = "config.json", "model.safetensors"
_INPUT_SIDE = 1024
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, as in its training
_MAX_POINTS = 8  # on the object, and again on the background
_POINT_SPACING = 20  # pixels of the crop


def needs_download(source: str) -> bool:
    """Whether `source` is neither a folder nor a model that has been downloaded."""
    from huggingface_hub import try_to_load_from_cache

    if Path(source).is_dir():
        return False
    try:
        return not all(isinstance(try_to_load_from_cache(source, name), str) for name in _FILES)
    except ValueError as error:
        raise ShapeBMError(f"{source} is neither a folder nor the name of a model") from error


def download(source: str, progress: Progress) -> None:
    download_files(source, _FILES, progress)


def download_question(source: str) -> str:
    size = f" It takes {SAM_MEGABYTES} MB." if source == SAM_NAME else ""
    return f"Download {source} from huggingface.co?{size} Your photos stay on this computer."


class Segmenting(Protocol):
    """SAM's two steps, in this process or in another."""

    def embed(self, pixels: Labels) -> list[Floats]: ...

    def decode(self, embeddings: list[Floats], prompt: "Prompt") -> Floats: ...


class Prompt(NamedTuple):
    """A box, and points on and off the object. Their x and y are fractions of the photo's size."""

    corners: Points
    on: Points
    off: Points


class Sam:
    """SAM, loaded from a folder or by its name on Hugging Face, which is downloaded only once."""

    def __init__(self, source: str = SAM_NAME, progress: Progress = no_progress) -> None:
        if needs_download(source):
            download(source, progress)
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
        # Otherwise Transformers may download compiled kernels from its hub, and run them.
        os.environ.setdefault("USE_HUB_KERNELS", "0")
        import transformers
        from huggingface_hub import constants
        from safetensors import SafetensorError

        # Its telemetry would contact the hub even when the model is loaded from local files.
        constants.HF_HUB_DISABLE_TELEMETRY = True
        transformers.logging.disable_progress_bar()
        try:
            self._model, report = transformers.Sam2Model.from_pretrained(
                source, local_files_only=True, use_safetensors=True, output_loading_info=True
            )
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise ShapeBMError(f"cannot load SAM from {source}: {first_line(error)}") from error
        if report["missing_keys"]:
            raise ShapeBMError(f"{source} is not a SAM 2 model")

    def embed(self, pixels: Labels) -> list[Floats]:
        """Encode a square RGB photo. This is the slow step, and is needed once for each photo."""
        import torch

        inputs = torch.tensor((pixels / 255 - _MEAN) / _DEVIATION, dtype=torch.float32)
        # SAM was made for bfloat16, which is much faster where the processor has it.
        is_native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        with torch.autocast("cpu", torch.bfloat16, enabled=is_native):
            embeddings = self._model.get_image_embeddings(inputs.permute(2, 0, 1)[None])
        return [each.float().numpy(force=True) for each in embeddings]

    def decode(self, embeddings: list[Floats], prompt: Prompt) -> Floats:
        """Logits over the whole photo, [4, 256, 256]: SAM's single best mask, and three others."""
        import torch

        def scaled(points: Points) -> Any:
            return torch.tensor(points * _INPUT_SIDE, dtype=torch.float32)

        corners, on, off = prompt
        inputs = {"input_boxes": scaled(corners).reshape(1, 1, 4)}
        inputs["image_embeddings"] = [torch.tensor(each).float() for each in embeddings]
        if len(on) + len(off):
            inputs["input_points"] = scaled(np.vstack([on, off]))[None, None]
            inputs["input_labels"] = torch.tensor([[[1] * len(on) + [0] * len(off)]])
        with torch.inference_mode():
            # The model returns the single mask or the three, but never both from one call.
            single = self._model(**inputs, multimask_output=False)
            several = self._model(**inputs, multimask_output=True)
        return np.concatenate([single.pred_masks[0, 0].numpy(), several.pred_masks[0, 0].numpy()])


@dataclass(frozen=True, eq=False)
class EncodedPhoto:
    """SAM's embeddings of one photo. Calling it makes it a `segmenter.Proposer`."""

    sam: Segmenting
    embeddings: list[Floats]
    canvas: tuple[int, ...]  # the height and the width of its masks

    @classmethod
    def of(cls, sam: Segmenting, photo: Image.Image, canvas: tuple[int, ...]) -> Self:
        square = photo.resize((_INPUT_SIDE, _INPUT_SIDE), Image.Resampling.BILINEAR)
        return cls(sam, sam.embed(np.asarray(square)), canvas)

    def __call__(self, crop: Crop, hints: Hints) -> Floats:
        on, off = (crop.frame.to_canvas(_points_in(p), (SIDE, SIDE)) for p in (hints.on, hints.off))
        masks = self.logits(crop.outer(hints.box).corners, on, off)
        corners = crop.frame.corners / self.canvas[::-1] * masks.shape[-1]
        (left, top), (right, bottom) = corners.tolist()
        place = left, top, right, bottom
        return np.array([Image.fromarray(each).resize((SIDE, SIDE), box=place) for each in masks])

    def logits(self, corners: Points, on: Points, off: Points) -> Floats:
        """As `Sam.decode`, for a box and for points on and off the object, in pixels."""
        shares = (points / self.canvas[::-1] for points in (corners, on, off))
        return self.sam.decode(self.embeddings, Prompt(*shares))


def _points_in(paint: Floats) -> Points:
    """Choose up to `_MAX_POINTS` points, as x and y, spaced along the middles of the strokes."""
    depth = scipy.ndimage.distance_transform_edt(np.pad(paint > 0, 1))[1:-1, 1:-1]
    points: list[tuple[float, float]] = []
    pieces, _ = scipy.ndimage.label(paint > 0)
    rows, columns = np.indices(paint.shape)
    while depth.any() and len(points) < _MAX_POINTS:
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        points.append((int(column) + 0.5, int(row) + 0.5))
        is_near = np.hypot(rows - row, columns - column) < _POINT_SPACING + depth[row, column]
        depth[is_near & (pieces == pieces[row, column])] = 0
    return np.array(points).reshape(-1, 2)
