"""NPY, NPZ and MAT."""

import struct
import tracemalloc
import zlib

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import shapebm
from shapebm import ShapeBMError
from shapebm.masks.entries import Assumption
from tests.figures import blobs, letter_f, part_map
from tests.masks.reading import read, read_described

F, SQUARES, OBLONGS = letter_f(), blobs(30), blobs(30, (20, 24))


def cells(items):
    array = np.empty((1, len(items)), object)
    array[0, :] = list(items)
    return array


@pytest.mark.parametrize(
    "array",
    [
        OBLONGS.astype(bool),
        255 * OBLONGS,
        OBLONGS.astype(">f4"),
        2 * OBLONGS.astype(np.int8) - 1,
        np.asfortranarray(OBLONGS),
        OBLONGS[:, None],
        OBLONGS[..., None],
        255 * np.stack([OBLONGS] * 3, axis=-1),
    ],
    ids=["bool", "255", "big-endian", "signs", "column-major", "NCHW", "NHWC", "RGB"],
)
@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_a_numpy_stack_in_any_form(tmp_path, save, array):
    save(tmp_path / "stack", array)
    np.testing.assert_array_equal(read(tmp_path)[0], OBLONGS)


@pytest.mark.parametrize("count", [2, 3, 4, 5, 30])
@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_a_stack_along_the_last_axis(tmp_path, count, dtype):
    np.save(tmp_path / "a", np.moveaxis(OBLONGS[:count], 0, 2).astype(dtype))
    masks, report = read(tmp_path)
    np.testing.assert_array_equal(masks, OBLONGS[:count])
    assert "--stack-axis" in report.lines()[0]
    assert read(tmp_path, stack_axis="first")[0][0].shape == (24, count)


@pytest.mark.parametrize(
    "stack",
    [[F] * 60, [np.roll(F, n // 4, axis=1) for n in range(20)], blobs(20, (20, 40))],
    ids=["copies", "a film", "as many as they are high"],
)
def test_a_stack_along_the_first_axis_is_not_mistaken(tmp_path, stack):
    np.save(tmp_path / "a", stack)
    np.testing.assert_array_equal(read(tmp_path)[0], stack)


def test_a_lone_part_keeps_its_number_in_a_stack_of_part_maps(tmp_path):
    np.save(tmp_path / "stack", [3 * F, part_map()])
    np.testing.assert_array_equal(read(tmp_path)[0], [3 * F, part_map()])


@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_a_stack_is_never_held_whole(tmp_path, save):
    stack = np.ones((200, 300, 300), np.uint8)
    save(tmp_path / "stack", stack)
    tracemalloc.start()
    count = sum(1 for _ in shapebm.read_masks(tmp_path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < stack.nbytes / 3) == (200, True)


def test_flat_rows_are_recognised_but_in_a_npy_file_must_be_stated(tmp_path):
    np.savez(tmp_path / "a", SQUARES.reshape(30, -1))
    np.save(tmp_path / "b", OBLONGS.reshape(30, -1))
    masks, report = read(tmp_path / "a.npz")
    np.testing.assert_array_equal(masks, SQUARES)
    assert "--transpose" in report.lines()[0]
    assert len(read(tmp_path / "b.npy")[0]) == 1
    np.testing.assert_array_equal(read(tmp_path / "b.npy", row_size=(20, 24))[0], OBLONGS)
    with pytest.raises(ShapeBMError, match="480 values"):
        read(tmp_path / "b.npy", row_size=(20, 20))


def test_the_masks_are_found_among_other_arrays(tmp_path, rng):
    images = rng.integers(256, size=OBLONGS.shape)
    np.savez(tmp_path / "set", images=images, masks=OBLONGS, edges=1 - OBLONGS, y=np.arange(30) % 2)
    masks, report = read(tmp_path, classes=["1"])
    np.testing.assert_array_equal(masks, OBLONGS[1::2])
    assert Assumption.ONE_OF_SEVERAL in report.describe_assumptions()
    np.testing.assert_array_equal(read(tmp_path, key="edges")[0], 1 - OBLONGS)
    with pytest.raises(ShapeBMError, match="only images, masks, edges"):
        read(tmp_path, key="absent")


MAT_FORMS = {
    "double": (F.astype(float), [F]),
    "filling its border": (1.0 - F, [1 - F]),
    "black on white": (255 * (1 - F), [F]),
    "parts": (part_map(), [part_map()]),
    "sparse": (scipy.sparse.csc_matrix(F.astype(float)), [F]),
    "structure": ({"truth": F, "scale": 2}, [F]),
    "400 wide": (np.pad(F, ((0, 0), (0, 356))), [np.pad(F, ((0, 0), (0, 356)))]),
    "stacked first": (OBLONGS, OBLONGS),
    "stacked last": (np.moveaxis(OBLONGS, 0, 2), OBLONGS),
    "square": (np.moveaxis(SQUARES, 0, 2), SQUARES),
    "cells": (cells(OBLONGS), OBLONGS),
    "rows": (SQUARES.swapaxes(1, 2).reshape(30, -1), SQUARES),
}


@pytest.mark.parametrize(("value", "expected"), MAT_FORMS.values(), ids=MAT_FORMS)
def test_a_mat_file_in_any_form(tmp_path, value, expected):
    scipy.io.savemat(tmp_path / "a.mat", {"x": value}, do_compression=True)
    np.testing.assert_array_equal(read(tmp_path)[0], expected)


def test_rows_with_splits_and_classes_in_which_zero_is_the_object(tmp_path):
    rows = 1 - SQUARES.swapaxes(1, 2).reshape(30, -1)
    labels = np.arange(30)[:, None] % 2 + 1
    train = {"train_data": rows[:20], "train_labels": labels[:20]}
    test = {"test_data": rows[20:], "test_labels": labels[20:]}
    scipy.io.savemat(tmp_path / "a.mat", {"classnames": cells(["ant", "bee"]), **train, **test})
    masks, report = read(tmp_path, split="train", classes=["bee"])
    np.testing.assert_array_equal(masks, SQUARES[1:20:2])
    assert list(report.describe_assumptions()) == [Assumption.DARK, Assumption.COLUMN_MAJOR]
    masks, report = read(tmp_path, split="test", invert=False, transpose=True)
    np.testing.assert_array_equal(masks, rows[20:].reshape(-1, 20, 20))
    assert not report.lines()
    with pytest.raises(ShapeBMError, match="no val split"):
        read(tmp_path, split="val")


def test_caltech_outlines_lie_in_their_boxes_and_every_eighth_is_for_testing(tmp_path):
    folder = tmp_path / "Annotations" / "llama"
    folder.mkdir(parents=True)
    box = np.array([200, 250, 220, 255], np.uint8)  # sums of these overflow a byte
    contour = np.array([[0.5, 40.5, 40.5, 0.5], [0.5, 0.5, 10.5, 10.5]])
    for number, points in (7, contour), (8, contour), (9, contour[:, :2]):
        outline = {"box_coord": box, "obj_contour": points}
        scipy.io.savemat(folder / f"annotation_{number:04}.mat", outline)
    scipy.io.savemat(folder.parent / "progress.mat", {"status": [1, 2]})

    masks, report = read_described(tmp_path, classes=["llama"])
    assert [mask.split for mask in masks] == ["train", "test"]
    expected = np.zeros((250, 260), np.uint8)
    expected[200:210, 220:260] = 1
    np.testing.assert_array_equal(masks[0].labels, expected)
    assert ["0009.mat: its outline has fewer than 3" in line for line in report.lines()] == [True]
    assert len(read(folder, split="test")[0]) == 2


def test_a_mat_file_with_any_one_byte_spoilt_is_read_or_refused(tmp_path):
    """Unchecked, some of these crash the interpreter."""
    path, refused = tmp_path / "a.mat", 0
    sparse = scipy.sparse.csc_matrix(np.eye(3))
    scipy.io.savemat(path, {"a": {"b": np.eye(3)}, "c": cells(["x"]), "d": sparse})
    content = path.read_bytes()
    for place in range(124, len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 8]) + content[place + 1 :])
        try:
            read(path)
        except ShapeBMError:
            refused += 1
    assert 100 < refused < len(content) - 124


def mat_that_unpacks_to(size):
    packed = zlib.compress(struct.pack("<II", 14, size))
    return b"MATLAB 5.0".ljust(124) + b"\0\1IM" + struct.pack("<II", 15, len(packed)) + packed


def npy_that_claims(shape):
    header = str({"descr": "|u1", "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("new.mat", b"MATLAB 7.3 MAT-file".ljust(600), "-v7"),
        ("huge.mat", mat_that_unpacks_to(4 * 10**9), "limit of 2 GB"),
        ("short.mat", mat_that_unpacks_to(4000), "damaged"),
        ("text.mat", b"horse", "damaged"),
        ("text.npz", b"horse", "damaged"),
        ("huge.npy", npy_that_claims((10**6, 10**6)), "shorter than its header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ShapeBMError, match=f"{name}.*{cause}"):
        read(tmp_path / name)
