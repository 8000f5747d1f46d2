"""SAM 2.1 (Ravi et al., 2024) as a stronger source of masks. It needs the extra `sam`."""

import importlib.util
import os
from pathlib import Path
from typing import Any

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image

from shapebm.arrays import Floats, Points
from shapebm.errors import ShapeBMError, first_line
from shapebm.progress import Progress, no_progress
from shapebm.segmentation.alternation import Hints
from shapebm.segmentation.crop import Crop
from shapebm.segmentation.hub_download import download_files
from shapebm.segmentation.outline_network import SIDE

SAM_NAME, _MEGABYTES = "facebook/sam2.1-hiera-tiny", 156

_FILES = "config.json", "model.safetensors"
_INPUT_SIDE = 1024
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, as it was trained
_MAX_POINTS, _POINT_SPACING = 8, 20  # of each kind; pixels of the crop


def needs_download(source: str) -> bool:
    """Whether `source` is neither a folder nor a model that has been downloaded."""
    _check_installed()
    from huggingface_hub import try_to_load_from_cache

    if Path(source).is_dir():
        return False
    try:
        return not all(isinstance(try_to_load_from_cache(source, name), str) for name in _FILES)
    except ValueError as error:
        raise ShapeBMError(f"{source} is neither a folder nor the name of a model") from error


def download_question(source: str) -> str:
    size = f" It takes {_MEGABYTES} MB." if source == SAM_NAME else ""
    return f"Download {source} from huggingface.co?{size} Your photos stay on this computer."


class Sam:
    """The model in a folder, or of a name on Hugging Face, from where it is downloaded once."""

    def __init__(self, source: str = SAM_NAME, progress: Progress = no_progress) -> None:
        if needs_download(source):
            download_files(source, _FILES, progress)
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
        import transformers
        from safetensors import SafetensorError

        transformers.logging.disable_progress_bar()
        try:
            self._model, report = transformers.Sam2Model.from_pretrained(
                source, local_files_only=True, use_safetensors=True, output_loading_info=True
            )
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise ShapeBMError(f"cannot load SAM from {source}: {first_line(error)}") from error
        if report["missing_keys"]:
            raise ShapeBMError(f"{source} holds another model than SAM 2")
        self.source = source

    def encode(self, photo: Image.Image, canvas: tuple[int, ...]) -> "EncodedPhoto":
        """The slow step, which serves every object of a photo."""
        import torch

        pixels = np.asarray(photo.resize((_INPUT_SIDE,) * 2, Image.Resampling.BILINEAR)) / 255
        inputs = torch.tensor((pixels - _MEAN) / _DEVIATION, dtype=torch.float32).permute(2, 0, 1)
        return EncodedPhoto(self._model, self._model.get_image_embeddings(inputs[None]), canvas)


class EncodedPhoto:
    """A photo as SAM sees it. It is a `Proposer`."""

    def __init__(self, model: Any, embeddings: Any, canvas: tuple[int, ...]) -> None:
        self._model, self.embeddings, self._sides = model, embeddings, np.array(canvas[::-1])

    def __call__(self, crop: Crop, hints: Hints) -> Floats:
        on, off = (crop.frame.to_canvas(_points_in(each), (SIDE, SIDE)) for each in hints[1:3])
        masks = self.logits(crop.outer(hints.box).corners, on, off, several=True)
        place = tuple((crop.frame.corners / self._sides * masks.shape[-1]).ravel())
        return np.array([Image.fromarray(m).resize((SIDE, SIDE), box=place) for m in masks])

    def logits(self, corners: Points, on: Points, off: Points, several: bool) -> Floats:
        """Masks of the whole photo, [n, 256, 256], for a box and points in and off the object."""
        import torch

        def scaled(points: Points) -> Any:
            return torch.tensor(points / self._sides * _INPUT_SIDE, dtype=torch.float32)

        prompt = {"input_boxes": scaled(corners).reshape(1, 1, 4)}
        if len(on) + len(off):
            prompt["input_points"] = scaled(np.vstack([on, off]))[None, None]
            prompt["input_labels"] = torch.tensor([[[1] * len(on) + [0] * len(off)]])
        with torch.inference_mode():
            found = self._model(
                image_embeddings=self.embeddings, multimask_output=several, **prompt
            )
        return np.asarray(found.pred_masks[0, 0])


def _points_in(paint: Floats) -> Points:
    """The middles of a few strokes, or of stretches of a long one, as x and y."""
    depth = scipy.ndimage.distance_transform_edt(np.pad(paint > 0, 1))[1:-1, 1:-1]
    points: list[tuple[float, float]] = []
    pieces, (rows, columns) = scipy.ndimage.label(paint > 0)[0], np.indices(paint.shape)
    while depth.any() and len(points) < _MAX_POINTS:
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        points.append((int(column) + 0.5, int(row) + 0.5))
        is_near = np.hypot(rows - row, columns - column) < _POINT_SPACING + depth[row, column]
        depth[is_near & (pieces == pieces[row, column])] = 0
    return np.array(points).reshape(-1, 2)


def _check_installed() -> None:
    if not importlib.util.find_spec("transformers"):
        raise ShapeBMError('SAM needs the extra `sam`: in ShapeBM\'s folder, pip install ".[sam]"')
