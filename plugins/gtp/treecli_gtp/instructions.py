"""Two ways to move bits for which processors have instructions that numba would not find."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from treecli.api import NO_BITS, bit, inline, lowest_bit, popcount, without_lowest


@inline
def compress_plainly(word: np.uint64, mask: np.uint64) -> np.uint64:
    """Bit k of the result is the bit of `word` at the k-th set bit of `mask`."""
    packed, rest = NO_BITS, word & mask
    while rest != NO_BITS:
        packed |= bit(popcount(mask & (bit(lowest_bit(rest)) - np.uint64(1))))
        rest = without_lowest(rest)
    return packed


def _define_compress(typing_context: Any, word: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if "+bmi2" not in context.codegen().magic_tuple()[2]:
            plain = lambda word, mask: compress_plainly(word, mask)  # noqa: E731
            return context.compile_internal(builder, plain, signature, arguments)
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * 2)
        pext = builder.module.declare_intrinsic("llvm.x86.bmi.pext.64", fnty=kind)
        return builder.call(pext, arguments)

    return types.uint64(types.uint64, types.uint64), emit


compress = intrinsic(_define_compress)


def _define_transpose(typing_context: Any, words: Any, first: Any) -> Any:
    """Transpose the 64 words from `words[first]` in place, by swapping ever smaller blocks."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def vector(bits: int, values: list[int]) -> Any:
            return ir.Constant(ir.VectorType(ir.IntType(bits), len(values)), values)

        start = context.make_array(words)(context, builder, arguments[0]).data
        whole = ir.VectorType(ir.IntType(64), 64).as_pointer()
        place = builder.bitcast(builder.gep(start, [arguments[1]]), whole)
        square = builder.load(place, align=8)
        for size in (32, 16, 8, 4, 2, 1):
            kept = [index for index in range(64) if not index & size]
            order = kept + [index + size for index in kept]
            upper = builder.shuffle_vector(square, square, vector(32, order[:32]))
            lower = builder.shuffle_vector(square, square, vector(32, order[32:]))
            shift, mask = vector(64, [size] * 32), vector(64, [sum(1 << x for x in kept)] * 32)
            change = builder.and_(builder.xor(builder.lshr(upper, shift), lower), mask)
            halves = builder.xor(upper, builder.shl(change, shift)), builder.xor(lower, change)
            square = builder.shuffle_vector(*halves, vector(32, np.argsort(order).tolist()))
        builder.store(square, place, align=8)

    return types.void(words, types.int64), emit


transpose = intrinsic(_define_transpose)
