"""A Numba type for short float32 vectors, which stay in vector registers, with its operations in LLVM IR.

In plain Numba such a short loop is unrolled into scalar instructions. `tests.benchmarks.svm_kernels` compares the two.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, models, register_model

from rubricator.core.jit import build_element_pointer

SIMD_LANE_COUNT = 32  # one for each topic

_INT32_TYPE = ir.IntType(32)


class _SimdVector(numba.types.Type):
    def __init__(self, lane_count: int) -> None:
        self.lane_count = lane_count
        super().__init__(f"SimdVector({lane_count})")

    @property
    def llvm_type(self) -> ir.VectorType:
        return ir.VectorType(ir.FloatType(), self.lane_count)


@register_model(_SimdVector)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, model_manager: Any, numba_type: Any) -> None:
        super().__init__(model_manager, numba_type, numba_type.llvm_type)


def _define_load_vector(_typing_context: Any, matrix: Any, row: Any, lane_count: Any) -> Any:
    """`matrix[row]`. `matrix` is C-contiguous float32 with `lane_count` columns, a compile-time constant."""
    vector = _SimdVector(lane_count.literal_value)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(build_element_pointer(context, builder, signature, arguments, vector.llvm_type), align=4)

    return vector(matrix, numba.int64, lane_count), generate_code


def _define_store_vector(_typing_context: Any, matrix: Any, row: Any, vector: Any) -> Any:
    """`matrix[row] = vector`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = build_element_pointer(context, builder, signature, arguments, vector.llvm_type)
        builder.store(arguments[2], pointer, align=4)

    return numba.void(matrix, numba.int64, vector), generate_code


def _define_multiply_vectors(_typing_context: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda _context, builder, _signature, arguments: builder.fmul(*arguments)


def _define_add_scaled_vector(_typing_context: Any, total: Any, scalar: Any, vector: Any) -> Any:
    """`total + scalar * vector`."""

    def generate_code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        broadcast = builder.insert_element(vector.llvm_type(ir.Undefined), arguments[1], _INT32_TYPE(0))
        broadcast = builder.shuffle_vector(broadcast, broadcast, ir.VectorType(_INT32_TYPE, vector.lane_count)(None))
        return builder.fadd(arguments[0], builder.fmul(broadcast, arguments[2]))

    return total(total, numba.float32, vector), generate_code


load_vector: Any = intrinsic(prefer_literal=True)(_define_load_vector)
store_vector: Any = intrinsic(_define_store_vector)
multiply_vectors: Any = intrinsic(_define_multiply_vectors)
add_scaled_vector: Any = intrinsic(_define_add_scaled_vector)
