"""Running the bundled sketch reader in NumPy."""

import math
from functools import cache

import numpy as np
import scipy  # which loads its submodules on first use

import shapebm_resources
from shapebm.arrays import Floats
from shapebm.networks import reader
from shapebm.networks.blocks import Operations, numpy_operations
from shapebm.networks.reader import MEMBERS, Outputs
from shapebm.storage.tensor_file import read_network


def run_reader(picture: Floats, settings: Floats) -> Outputs[Floats]:
    """Run the reader on one picture. The outputs have no batch axis."""
    operations = _operations()

    def convolve(name: str, tokens: Floats) -> Floats:
        side = math.isqrt(tokens.shape[1])
        padded = np.pad(tokens.reshape(side, side, -1), ((1, 1), (1, 1), (0, 0)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(0, 1))
        return operations.linear(name, windows.transpose(0, 1, 3, 4, 2).reshape(1, side**2, -1))

    outputs = reader.reader_u_net(picture[None], settings[None, None], operations, convolve)
    return Outputs(*(each[0] for each in outputs))


def run_reader_both_ways(picture: Floats, settings: Floats) -> Outputs[Floats]:
    """The mean of the reader's outputs for `picture` and for its mirror image."""
    outputs = run_reader(picture, settings)
    other = _mirrored(run_reader(picture[:, ::-1], settings), outputs.joints)
    return Outputs(*((a + b) / 2 for a, b in zip(outputs, other, strict=True)))


@cache
def _operations() -> Operations[Floats]:
    path, layers = shapebm_resources.SKETCH_READER, tuple(reader.reader_layers())
    return numpy_operations(read_network(path, reader.FORMAT, reader.VERSION, layers))


def _mirrored(outputs: Outputs[Floats], like: Floats) -> Outputs[Floats]:
    """Mirror `outputs`, and swap left and right limbs where that matches the joint maps `like`."""
    joints, members = outputs.joints[..., ::-1].copy(), outputs.members.copy()
    wanted = scipy.special.softmax(like, axis=(1, 2))
    for one, other in (2, 3), (4, 5):  # the arms and the legs, in `MEMBERS`
        usual, swapped = [*MEMBERS[one], *MEMBERS[other]], [*MEMBERS[other], *MEMBERS[one]]
        if np.vdot(wanted[usual], joints[swapped]) > np.vdot(wanted[usual], joints[usual]):
            joints[usual], members[[one, other]] = joints[swapped], members[[other, one]]
    return outputs._replace(
        shape=outputs.shape[:, ::-1],
        kinds=outputs.kinds[..., ::-1],
        joints=joints,
        members=members,
        turn=outputs.turn * np.array([1, -1], np.float32),
        mirrored=-outputs.mirrored,
    )
