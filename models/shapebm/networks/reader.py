"""The sketch reader: a U-Net on a picture of lines, with attention at its deepest level.

It predicts a sketch's shape, joints, subject and orientation. It is defined once, and runs in torch
for training and in NumPy for inference.
"""

import math
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from shapebm.arrays import Array, Floats, Labels, Points
from shapebm.networks.blocks import Operations, attention_block, attention_layers, gated, modulated

FORMAT, VERSION = "shapebm-sketch-reader", 1

SIDE, PATCH = 128, 4
"""The side of the square input picture, and of the patch that makes one token, in pixels."""
CELLS = SIDE // PATCH

SUBJECTS = "figures", "mammals", "birds", "fish", "anything"

JOINTS = (
    "head",
    "neck",
    "pelvis",
    "elbow",
    "wrist",
    "elbow",
    "wrist",
    "knee",
    "ankle",
    "knee",
    "ankle",
)
"""A person's joints. The two arms may come in either order, and so may the legs."""
HEAD, NECK, PELVIS = range(3)
BONES = (1, 0), (1, 2), (1, 3), (3, 4), (1, 5), (5, 6), (2, 7), (7, 8), (2, 9), (9, 10)
MEMBERS = (0,), (1, 2), (3, 4), (5, 6), (7, 8), (9, 10)
"""The joints of the head, the trunk, each arm and each leg."""

BODY, PROP, GROUND = range(3)
"""The kinds of line in a sketch."""

_SKETCH_SHARE = 0.7  # of the picture's side; leaves room for the body's width and for longer legs
_SUPERSAMPLING = 4  # lines are drawn this many times larger, and then reduced
_PEN_WIDTH = 6  # in supersampled pixels

_EMBEDDING = 64
_WIDTHS = (56, 96, 160)  # channels of the tokens, and after each halving of their rows
# For each level, the names of the blocks on the way down, and on the way up.
_BLOCKS = (
    (("down0",), ("up0", "last")),
    (("down1", "down1b"), ("up1", "up1b")),
    (("down2",), ()),
)
_ATTENTION_BLOCKS = tuple(f"attend{number}" for number in range(5))
_KIND_PATCH = 2
# Where each output ends, among the channels of a token and of the whole picture's output layer.
_TOKEN_OUTPUTS = np.cumsum([PATCH**2, 3 * _KIND_PATCH**2, len(JOINTS)]).tolist()
_WHOLE_OUTPUTS = np.cumsum([len(SUBJECTS), len(MEMBERS), 2, 1, 1]).tolist()


class Outputs(NamedTuple, Generic[Array]):
    """The reader's predictions for `n` sketches. All but `turn` are logits."""

    shape: Array  # [n, SIDE, SIDE]
    kinds: Array  # the kind of line at each pixel, [n, 3, SIDE / 2, SIDE / 2]
    joints: Array  # each joint's position, [n, JOINTS, CELLS, CELLS]
    subjects: Array  # [n, SUBJECTS]; meaningless if the subject was an input
    members: Array  # whether each member has been drawn, [n, MEMBERS]
    turn: Array  # the mean cosine and sine of the clockwise angle from upright, [n, 2]
    mirrored: Array  # whether, once upright, it faces right: [n]
    is_outline: Array  # whether the trunk is drawn by its outline, and not as a stick: [n]


def reader_view(points: Points) -> tuple[Points, float]:
    """Place the reader's picture around `points`; returns its top left, and its pixels' size."""
    least, greatest = points.min(axis=0), points.max(axis=0)
    pixel = max(float((greatest - least).max()), 1e-6) / (_SKETCH_SHARE * SIDE)
    return (least + greatest - pixel * SIDE) / 2, pixel


def line_picture(lines: Sequence[Points]) -> Labels:
    """Draw `lines`, given in the picture's pixels, as ink from 0 to 255: [SIDE, SIDE]."""
    image = Image.new("L", (_SUPERSAMPLING * SIDE, _SUPERSAMPLING * SIDE))
    pen = ImageDraw.Draw(image)
    for line in lines:
        joint = "curve" if len(line) < 5 else None  # rounded corners, for lines of few points
        pen.line((_SUPERSAMPLING * line).ravel().tolist(), fill=255, width=_PEN_WIDTH, joint=joint)
    return np.asarray(image.reduce(_SUPERSAMPLING))


def setting_features(subject: str | None, naturalness: float) -> Floats:
    """The settings input: a one-hot `subject`, all zero if it is None, and the naturalness.

    naturalness: from 0, for the sketch's proportions, to 1, for natural proportions.
    """
    return np.array([*(subject == each for each in SUBJECTS), 2 * naturalness - 1], np.float32)


def reader_layers() -> dict[str, tuple[int, int]]:
    """The shape of each layer's weights, outputs first."""
    layers = {"embed": (_EMBEDDING, len(SUBJECTS) + 1), "embed_again": (_EMBEDDING, _EMBEDDING)}
    inputs, outputs = PATCH**2, _TOKEN_OUTPUTS[-1]
    for level, (width, (down, up)) in enumerate(zip(_WIDTHS, _BLOCKS, strict=True)):
        layers[f"enter{level}"], layers[f"leave{level}"] = (width, inputs), (outputs, width)
        inner = 8 * (3 * width // 32)
        for block in down + up:
            layers[f"{block}.first"] = 2 * inner, 9 * width
            layers[f"{block}.second"] = width, inner
            layers[f"{block}.modulate"] = 2 * width, _EMBEDDING
        inputs = outputs = 4 * width
    width = _WIDTHS[-1]
    for block in _ATTENTION_BLOCKS:
        layers |= attention_layers(block, width, _EMBEDDING)
    layers["places"] = (CELLS // 4) ** 2 * width, 1
    return layers | {"whole": (_WHOLE_OUTPUTS[-1], width)}


def reader_u_net(
    pictures: Array,
    settings: Array,
    operations: Operations[Array],
    convolve: Callable[[str, Array], Array],
) -> Outputs[Array]:
    """Run the reader on `pictures`, [n, SIDE, SIDE], from 0 to 1, with `settings`, [n, 1,
    features].

    `convolve` applies the named layer to the 3x3 neighbourhood of each token.
    """
    linear, normalise = operations.linear, operations.normalise
    embedding = operations.silu(linear("embed", 2 * settings))
    embedding = normalise(linear("embed_again", embedding) + embedding)

    def convolution_block(name: str, tokens: Array) -> Array:
        inner = convolve(f"{name}.first", modulated(name, tokens, embedding, operations))
        return tokens + linear(f"{name}.second", gated(inner, operations))

    levels = []
    tokens = _merge_tokens(4 * pictures.reshape(-1, SIDE**2, 1), PATCH)
    for level, (down, _) in enumerate(_BLOCKS):
        tokens = linear(f"enter{level}", _merge_tokens(tokens, 2) if level else tokens)
        for block in down:
            tokens = convolution_block(block, tokens)
        levels.append(tokens)
    # A position embedding, stored as a linear layer whose input is always 1.
    one = 0 * settings[:1, :, :1] + 1  # an array of the same library, type and device
    tokens = tokens + linear("places", one).reshape(tokens.shape[1:])
    for block in _ATTENTION_BLOCKS:
        tokens = attention_block(block, tokens, embedding, operations)
    whole = linear("whole", normalise(tokens.mean(1)[:, None]))[:, 0]
    for level in 1, 0:
        tokens = levels[level] + _split_tokens(linear(f"leave{level + 1}", normalise(tokens)), 2)
        for block in _BLOCKS[level][1]:
            tokens = convolution_block(block, tokens)
    tokens = 3 * linear("leave0", normalise(tokens))

    shape_end, kinds_end, _ = _TOKEN_OUTPUTS
    subjects_end, members_end, turn_end, mirrored_end, _ = _WHOLE_OUTPUTS
    return Outputs(
        shape=_planes(_split_tokens(tokens[..., :shape_end], PATCH))[:, 0],
        kinds=_planes(_split_tokens(tokens[..., shape_end:kinds_end], _KIND_PATCH)),
        joints=_planes(tokens[..., kinds_end:]),
        subjects=whole[:, :subjects_end],
        members=whole[:, subjects_end:members_end],
        turn=whole[:, members_end:turn_end],
        mirrored=whole[:, turn_end],
        is_outline=whole[:, mirrored_end],
    )


def _merge_tokens(tokens: Array, factor: int) -> Array:
    """Merge each square of `factor` by `factor` tokens into one token (space to depth)."""
    n, count, width = tokens.shape
    side = math.isqrt(count) // factor
    squares = tokens.reshape(n, side, factor, side, factor * width).swapaxes(2, 3)
    return squares.reshape(n, side**2, -1)


def _split_tokens(tokens: Array, factor: int) -> Array:
    """Undo `_merge_tokens`."""
    n, count, _ = tokens.shape
    side = math.isqrt(count)
    squares = tokens.reshape(n, side, side, factor, -1).swapaxes(2, 3)
    return squares.reshape(n, count * factor**2, -1)


def _planes(tokens: Array) -> Array:
    """Convert tokens, [n, side * side, channels], to planes, [n, channels, side, side]."""
    n, count, width = tokens.shape
    return tokens.swapaxes(1, 2).reshape(n, width, math.isqrt(count), -1)
