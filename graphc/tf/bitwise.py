"""`tf.bitwise`: logic and shifts on the bits of integers."""

from graphc.ops.math import bits
from graphc.tf.math.arguments import binary, unary

bitwise_and = binary(bits.BitwiseAnd)
bitwise_or = binary(bits.BitwiseOr)
bitwise_xor = binary(bits.BitwiseXor)
invert = unary(bits.Invert)
left_shift = binary(bits.LeftShift)
right_shift = binary(bits.RightShift)
population_count = unary(bits.PopulationCount)
