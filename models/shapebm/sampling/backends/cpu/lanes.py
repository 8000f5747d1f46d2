"""SIMD vectors for Numba, which LLVM maps to the processor's vector registers.

They are for loops that LLVM does not vectorise by itself. Array indices are flat and unchecked.
Numba's cache watches only the file of a compiled function: after an edit here, touch `kernel.py`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

_Definition = tuple[Any, Callable[..., Any]] | None
_extending: Any = extending  # Numba's decorators have no type annotations
_intrinsic: Callable[[Callable[..., _Definition]], Any] = _extending.intrinsic(prefer_literal=True)


class Lanes(types.Type):
    """The Numba type of a vector of `count` numbers."""

    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"Lanes({element}, {count})")


@_extending.register_model(Lanes)
class _LanesModel(_extending.models.PrimitiveModel):  # type: ignore[misc]
    """Tells Numba to represent `Lanes` as an LLVM vector."""

    def __init__(self, models: Any, lanes: Lanes) -> None:
        element = models.lookup(lanes.element).get_value_type()
        super().__init__(models, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, lanes: Lanes) -> Any:
    """A vector pointer to `array[start]`, where `array` and `start` are the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    element = builder.gep(array.data, [arguments[1]])
    return builder.bitcast(element, context.get_value_type(lanes).as_pointer())


@_intrinsic
def load(_: Any, array: Any, start: Any, count: Any) -> _Definition:
    """Load a vector of `count` elements from index `start`. `count` must be a constant."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    lanes = Lanes(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, lanes), align=1)

    return lanes(array, types.intp, count), generate


@_intrinsic
def store(_: Any, array: Any, start: Any, lanes: Lanes) -> _Definition:
    """Store a vector at index `start`. Its elements must have the array's type."""
    if array.dtype != lanes.element:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, lanes)
        builder.store(arguments[2], address, align=1)

    return types.void(array, types.intp, lanes), generate


@_intrinsic
def as_floats(_: Any, signed: Lanes) -> _Definition:
    """Convert a vector of signed integers to float32."""
    floats = Lanes(types.float32, signed.count)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.sitofp(arguments[0], context.get_value_type(floats))

    return floats(signed), generate


@_intrinsic
def differences(_: Any, left: Lanes, right: Lanes) -> _Definition:
    """An integer with a bit set for each lane that differs, the first lane lowest."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.icmp_unsigned("!=", *arguments), ir.IntType(left.count))
        return builder.zext(bits, context.get_value_type(types.intp))

    return (types.intp(left, right), generate) if left == right else None


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    """Overload `operation` lane by lane. The right operand may be one number; integers wrap."""

    @_intrinsic
    def apply(_: Any, left: Lanes, right: Any) -> _Definition:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            first, second = arguments
            if right != left:
                second = _in_every_lane(builder, second, first.type)
            prefix = "f" if isinstance(left.element, types.Float) else ""
            return getattr(builder, prefix + instruction)(first, second)

        return left(left, left if right == left else left.element), generate

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        return (lambda left, right: apply(left, right)) if isinstance(left, Lanes) else None

    _extending.overload(operation, jit_options={"_nrt": False})(choose)


def _in_every_lane(builder: Any, number: Any, vector_type: Any) -> Any:
    """Broadcast `number` to every lane of a vector."""
    index, blank = ir.IntType(32), vector_type(ir.Undefined)
    first_lane = ir.VectorType(index, vector_type.count)(None)
    return builder.shuffle_vector(
        builder.insert_element(blank, number, index(0)), blank, first_lane
    )


_define(operator.add, "add")
_define(operator.mul, "mul")
