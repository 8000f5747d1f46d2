"""Drawings as a scanner or a phone sees them."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

SIZE = (900, 1200)
FAULTS = "lined", "squared", "shadow", "wood", "white desk", "pencil", "pens", "edge", "holes"


def photographed(lines, faults, rng):
    """A JPEG of `lines` on paper, and the pixels that their ink covers."""
    page, truth = Image.new("RGB", SIZE, (244, 241, 232)), Image.new("L", SIZE)
    pen = ImageDraw.Draw(page)
    if "lined" in faults or "squared" in faults:
        for y in range(70, SIZE[1], 36):
            pen.line((0, y, SIZE[0], y), (160, 185, 220), 2)
        for x in range(20, SIZE[0], 36) if "squared" in faults else ():
            pen.line((x, 0, x, SIZE[1]), (160, 185, 220), 2)
        pen.line((110, 0, 110, SIZE[1]), (225, 140, 150), 2)
    for y in (200, 600, 1000) if "holes" in faults else ():
        pen.ellipse((30, y, 62, y + 32), (70, 60, 50))
    for number, line in enumerate(lines):
        colour, width = (35, 35, 70), 4
        if "pencil" in faults:
            colour, width = (165, 165, 165), 3
        if "pens" in faults:
            colour, width = [(20, 20, 20), (250, 200, 30), (60, 180, 240)][number % 3], 8
        points = ((170, 280) + 620 * line).ravel().tolist()
        pen.line(points, colour, width, "curve")
        ImageDraw.Draw(truth).line(points, 255, width, "curve")

    if "wood" in faults or "white desk" in faults:
        grain = ndimage.gaussian_filter(rng.normal(size=SIZE[::-1]), (1.5, 25))[..., None]
        desk = (130, 88, 52) * (1 + 2 * grain) if "wood" in faults else 0 * grain + (228, 228, 228)
        view = _perspective(rng)
        cover, page, truth = (
            each.transform(SIZE, Image.Transform.PERSPECTIVE, view, Image.Resampling.BILINEAR)
            for each in (Image.new("L", SIZE, 255), page, truth)
        )
        desk *= 1 - np.asarray(cover.filter(ImageFilter.GaussianBlur(2)))[..., None] / 500
        page = Image.composite(page, Image.fromarray(desk.clip(0, 255).astype(np.uint8)), cover)
    light = np.asarray(page.filter(ImageFilter.GaussianBlur(0.8)), float)
    if "shadow" in faults:
        rows, columns = np.indices(SIZE[::-1])
        beyond = (rows - 650) * rng.uniform(0.3, 1) + (columns - 450) * rng.uniform(-1, 1)
        light *= (0.7 - 0.24 * np.tanh(beyond / rng.uniform(6, 60)))[..., None]
    if "edge" in faults:
        light[:, :18] = light[-9:] = 20
    content, light = io.BytesIO(), light + rng.normal(0, 4, light.shape)
    Image.fromarray(light.clip(0, 255).astype(np.uint8)).save(content, "JPEG", quality=80)
    return content.getvalue(), np.asarray(truth) > 64


def _perspective(rng):
    slant, (across, down) = rng.normal(0, 0.06), rng.normal(0, 5e-5, 2)
    return 1.3, slant, -135 - 600 * slant, -slant, 1.3, -180 + 450 * slant, across, down
