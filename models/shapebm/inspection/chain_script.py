"""Generating a Python script that repeats one of the inspector's chains with the public library."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapebm.inspection.stepping import ChainRecord
from shapebm.sampling.evidence import Evidence

_OPENING = '''"""Repeats a chain from ShapeBM's inspector, and prints its energies."""

from pathlib import Path

import numpy as np

import shapebm


def advance(chains, sweeps):
    while chains.sweeps < sweeps:
        chains.half_step()
        print(chains.sweeps, chains.energy()[0])

'''


def chain_script(
    chain: ChainRecord, model: str | Path, class_arguments: tuple[object, ...] | None
) -> str:
    """Return the text of a script that repeats `chain`.

    model: a bundled model's name, or a file's path relative to the script's folder.
    class_arguments: the arguments of `Model.given_class`, if the chain has a class.
    """
    source = repr(model)
    if isinstance(model, Path):
        source = f"Path(__file__).parent / {model.as_posix()!r}"
    model_expression = f"shapebm.load_model({source})"
    if class_arguments:
        model_expression += f".given_class({', '.join(map(repr, class_arguments))})"
    first, *changes = chain.conditions
    start = "None"
    if isinstance(chain.start, tuple):
        start = f"({', '.join(map(_array_expression, chain.start))})"
    elif chain.start is not None:
        start = _array_expression(chain.start)
    lines = [
        _OPENING,
        f"model = {model_expression}",
        f"start = {start}",
        f"evidence = {_evidence_expression(first.evidence)}",
        "chains = shapebm.Chains(",
        f"    model, 1, start=start, evidence=evidence, temperature={first.temperature!r},",
        f"    seed={chain.seed}, device='cpu',",
        ")",
    ]
    for change in changes:
        lines += [
            f"advance(chains, {change.sweeps})",
            f"chains.evidence = {_evidence_expression(change.evidence)}",
            f"chains.temperature = {change.temperature!r}",
        ]
    return "\n".join([*lines, f"advance(chains, {chain.sweeps})", ""])


def _evidence_expression(evidence: Evidence) -> str:
    """Python code that builds `evidence`. Arrays that have no effect are left out."""
    layers = []
    for name, layer in zip(("pixels", "hidden", "top"), evidence.layers, strict=True):
        arrays = []
        if layer.allowed is not None and not layer.allowed.all():
            arrays.append(f"allowed={_array_expression(layer.allowed)}")
        if layer.field is not None and layer.field.any():
            arrays.append(f"field={_array_expression(layer.field)}")
        if arrays:
            layers.append(f"{name}=shapebm.LayerEvidence({', '.join(arrays)})")
    return f"shapebm.Evidence({', '.join(layers)})"


def _array_expression(array: NDArray[Any]) -> str:
    numbers = array.astype(np.uint8) if array.dtype == bool else array
    return f"np.array({numbers.tolist()}, np.{array.dtype})"
