"""Integer expressions over run-time symbols: the one algebra for tensor sizes and loop indices.

A `Size` is a Python int or an `Expr`, a polynomial over atoms in canonical form. So `a == b`
means "provably equal", and two sizes that compare unequal may still be equal at run time.

Simplifications and proofs take it that no divisor is zero, as only empty tensors divide by zero,
and that each symbol is below its limit. Bounds hold for zero divisors too.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

Size: TypeAlias = "int | Expr"
Shape: TypeAlias = "tuple[Size, ...]"
Monomial: TypeAlias = "tuple[Atom, ...]"
Interval: TypeAlias = tuple[float, float]
# Sorts atoms: by depth, then symbols by age and calls by content. A call's age would depend on
# whether the garbage collector had taken an equal one, and so would the generated code.
Order: TypeAlias = tuple[Any, ...]

_serials = itertools.count()
_NO_SYMBOLS: frozenset[Symbol] = frozenset()


class Expr:
    """A sum of products of atoms with integer coefficients. Never a plain constant."""

    def __init__(self, coefficients: dict[Monomial, int]) -> None:
        self.coefficients = coefficients

    @functools.cached_property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset().union(*[a.symbols for atoms in self.coefficients for a in atoms])

    @functools.cached_property
    def bounds(self) -> Interval:
        low: float = 0  # Finite bounds stay integers, which do not round.
        high: float = 0
        for atoms, coefficient in self.coefficients.items():
            factors = [atom.bounds for atom in atoms] or [(1, 1)]
            least, most = functools.reduce(_multiply_intervals, factors)
            low += coefficient * (least if coefficient > 0 else most)
            high += coefficient * (most if coefficient > 0 else least)
        return low, high

    def __hash__(self) -> int:
        return hash(frozenset(self.coefficients.items()))

    def __eq__(self, other: object) -> bool:
        return type(other) is Expr and self.coefficients == other.coefficients

    def __add__(self, other: Size) -> Size:
        if isinstance(other, int):
            return from_terms([((), other)], self.coefficients) if other else self
        if isinstance(other, Expr):
            return from_terms(other.coefficients.items(), self.coefficients)
        return NotImplemented

    def __mul__(self, other: Size) -> Size:
        if isinstance(other, int):
            if other in (0, 1):
                return self if other else 0
            return _canonical({atoms: c * other for atoms, c in self.coefficients.items()})
        if not isinstance(other, Expr):
            return NotImplemented
        return from_terms(
            (tuple(sorted(a + b, key=_order)), c * d)
            for a, c in self.coefficients.items()
            for b, d in other.coefficients.items()
        )

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return floor_div(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return floor_div(other, self)

    def __mod__(self, other: Size) -> Size:
        return floor_mod(self, other)

    def __rmod__(self, other: Size) -> Size:
        return floor_mod(other, self)

    def __repr__(self) -> str:
        return show(self, lambda symbol: symbol.name)


class Atom(Expr):
    """An expression that polynomial arithmetic cannot look into. Equal atoms are one object."""

    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def __init__(self, symbols: frozenset[Symbol], span: Interval, order: Order) -> None:
        self.order = order
        self.coefficients = {(self,): 1}
        self.symbols = symbols
        self.bounds = span


class Symbol(Atom):
    """An integer known at run time: non-negative unless `signed`, and below `limit` if given."""

    def __init__(self, name: str = "n", limit: Size | None = None, signed: bool = False) -> None:
        self.name = name
        self.limit = limit
        high = math.inf if limit is None else max(bounds(limit)[1] - 1, 0)
        super().__init__(frozenset([self]), (-math.inf if signed else 0, high), (0, next(_serials)))

    def renewed(self) -> Symbol:
        return Symbol(self.name, self.limit, signed=self.bounds[0] < 0)


class Call(Atom):
    """One of `FUNCTIONS` applied to arguments that it could not simplify."""

    def __init__(self, function: str, arguments: Sequence[Size], span: Interval) -> None:
        self.function = function
        self.arguments = tuple(arguments)
        keys = list(map(_key, arguments))
        depth = 1 + max(order[0] for key in keys for orders, _ in key for order in orders)
        super().__init__(symbols_in(self.arguments), span, (depth, function, keys))


_calls: weakref.WeakValueDictionary[tuple[Any, ...], Call] = weakref.WeakValueDictionary()
_order = operator.attrgetter("order")


def _call(function: str, arguments: Sequence[Size], span: Interval) -> Call:
    key = (function, *arguments)
    return _calls.get(key) or _calls.setdefault(key, Call(function, arguments, span))


def _key(size: Size) -> list[tuple[list[Order], int]]:
    return sorted((list(map(_order, atoms)), c) for atoms, c in terms_of(size))


def _multiply_intervals(a: Interval, b: Interval) -> Interval:
    corners = [x * y if x and y else 0 for x in a for y in b]  # 0 * inf is 0 here
    return min(corners), max(corners)


def terms_of(size: Size) -> Collection[tuple[Monomial, int]]:
    return size.coefficients.items() if isinstance(size, Expr) else [((), size)] if size else []


def from_terms(
    terms: Iterable[tuple[Monomial, int]], start: dict[Monomial, int] | None = None
) -> Size:
    summed = dict(start or ())
    for atoms, coefficient in terms:
        if coefficient := coefficient + summed.pop(atoms, 0):
            summed[atoms] = coefficient
    return _canonical(summed)


def _canonical(coefficients: dict[Monomial, int]) -> Size:
    if len(coefficients) == 1:
        ((atoms, coefficient),) = coefficients.items()
        if not atoms:
            return coefficient
        if len(atoms) == 1 and coefficient == 1:
            return atoms[0]
    return Expr(coefficients) if coefficients else 0


def total(sizes: Iterable[Size]) -> Size:
    return from_terms(term for size in sizes for term in terms_of(size))


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def bounds(size: Size) -> Interval:
    """The least and the greatest value that `size` can take, or wider."""
    return size.bounds if isinstance(size, Expr) else (size, size)


def symbols_in(item: object) -> frozenset[Symbol]:
    """The symbols of a size, or of nested tuples that hold sizes."""
    if isinstance(item, Expr):
        return item.symbols
    found = _NO_SYMBOLS
    if isinstance(item, tuple):
        for x in item:
            if type(x) is not int and (more := symbols_in(x)):
                found |= more
    return found


def in_order(symbols: Iterable[Symbol]) -> list[Symbol]:
    return sorted(symbols, key=_order)


def at_most(a: Size, b: Size) -> bool:
    """Whether `a <= b` is provable."""
    if bounds(a)[1] <= bounds(b)[0]:
        return True
    gap = b - a
    if isinstance(gap, int) or gap.bounds[0] >= 0:
        return bounds(gap)[0] >= 0
    if all(isinstance(x.limit, int | None) for x in gap.symbols) and gap.bounds[0] > -math.inf:
        return False
    # Intervals cannot see that an index stays below a symbolic limit: put in its worst case.
    worst: list[Size] = []
    for atoms, coefficient in terms_of(gap):
        if coefficient < 0 and all(atom.bounds[0] >= 0 for atom in atoms):
            worst.append(coefficient * product(map(_ceiling, atoms)))
        else:
            worst.append(from_terms([(atoms, coefficient)]))
    return bounds(total(worst))[0] >= 0


def _ceiling(atom: Atom) -> Size:
    if isinstance(atom, Symbol) and atom.limit is not None:
        return atom.limit - 1
    if isinstance(atom, Call) and atom.function == "mod" and bounds(atom.arguments[1])[0] >= 0:
        return atom.arguments[1] - 1
    return atom


def _split_multiples(size: Size, divisor: Size) -> tuple[Size, Size]:
    """`(q, r)` with `size == q * divisor + r`, where q takes each term that divides evenly."""
    if len(terms_of(divisor)) != 1:
        return (1, 0) if size == divisor else (0, size)
    ((factors, scale),) = terms_of(divisor)
    quotient, rest = [], []
    for atoms, coefficient in terms_of(size):
        left = list(atoms)
        for factor in factors:
            if factor in left:
                left.remove(factor)
        if len(left) + len(factors) != len(atoms):
            rest.append((atoms, coefficient))
        elif coefficient % scale == 0 or not atoms:
            quotient.append((tuple(left), coefficient // scale))
            rest.append((atoms, coefficient % scale))
        else:
            rest.append((atoms, coefficient))
    return from_terms(quotient), from_terms(rest)


def _common_steps(size: Size, divisor: Size) -> Iterator[tuple[int, Size, Size]]:
    """Each `size == step * coarse + fine` where `step` divides `divisor` and exceeds `fine`."""
    if isinstance(divisor, int) and divisor > 0:
        steps = {math.gcd(c, divisor) for atoms, c in terms_of(size) if atoms} - {1}
        for step in sorted(steps, reverse=True):
            coarse, fine = _split_multiples(size, step)
            if bounds(fine)[0] >= 0 and bounds(fine)[1] < step:
                yield step, coarse, fine


# The accesses of one register tile split the same few indices again and again.
@functools.lru_cache(maxsize=512)
def floor_div(a: Size, b: Size) -> Size:
    """Division rounding down. Dividing by zero gives zero: only empty tensors do it."""
    if isinstance(b, int) and (b == 0 or isinstance(a, int)):
        return a // b if b else 0
    quotient, rest = _split_multiples(a, b)
    if rest == 0 or (at_most(0, rest) and at_most(rest + 1, b)):
        return quotient
    for step, coarse, _ in _common_steps(rest, b):
        return quotient + floor_div(coarse, b // step)
    low, high = bounds(rest)
    if isinstance(b, int) and b > 0:
        if isinstance(rest, Call) and rest.function == "div" and bounds(rest.arguments[1])[0] > 0:
            return quotient + floor_div(rest.arguments[0], rest.arguments[1] * b)
        low, high = (x if math.isinf(x) else x // b for x in (low, high))
    elif low >= 0 and bounds(b)[0] >= 0:
        low = 0
    else:
        low, high = -math.inf, math.inf
    return quotient + _call("div", (rest, b), (low, high))


@functools.lru_cache(maxsize=512)
def floor_mod(a: Size, b: Size) -> Size:
    """The remainder of `floor_div`, and zero where `b` is zero."""
    if isinstance(b, int) and (b == 0 or isinstance(a, int)):
        return a % b if b else 0
    _, rest = _split_multiples(a, b)
    if rest == 0 or (at_most(0, rest) and at_most(rest + 1, b)):
        return rest
    for step, coarse, fine in _common_steps(rest, b):
        return floor_mod(coarse, b // step) * step + fine
    low, high = bounds(b)
    return _call("mod", (rest, b), (min(low + 1, 0), max(high - 1, 0)))


def ceil_div(a: Size, b: Size) -> Size:
    return floor_div(a + b - 1, b)


def _flatten(function: str, sizes: Iterable[Size]) -> list[Size]:
    flat: set[Size] = set()
    for size in sizes:
        if isinstance(size, Call) and size.function == function:
            flat.update(size.arguments)
        else:
            flat.add(size)
    return sorted(flat, key=_key)


def _extreme(function: str, sizes: Iterable[Size], beats: Callable[[Size, Size], bool]) -> Size:
    kept: list[Size] = []
    for size in _flatten(function, sizes):
        if not any(beats(other, size) for other in kept):
            kept = [other for other in kept if not beats(size, other)] + [size]
    if len(kept) == 1:
        return kept[0]
    pick = max if function == "max" else min
    lows, highs = zip(*map(bounds, kept), strict=True)
    return _call(function, kept, (pick(lows), pick(highs)))


def maximum(*sizes: Size) -> Size:
    return _extreme("max", sizes, lambda a, b: at_most(b, a))


def minimum(*sizes: Size) -> Size:
    return _extreme("min", sizes, at_most)


def clamp(size: Size, low: Size, high: Size) -> Size:
    return minimum(maximum(size, low), high)


def is_negative(size: Size) -> Size:
    """One where `size` is below zero and zero elsewhere, to choose between sizes by arithmetic."""
    return clamp(-size, 0, 1)


def stretch(*sizes: Size) -> Size:
    """The size that `sizes` broadcast to, given that they do: any one of them that is not 1."""
    kept = [size for size in _flatten("stretch", sizes) if size != 1] or [1]
    if len(kept) == 1 or isinstance(kept[0], int):
        return kept[0]
    return _call("stretch", kept, (0, max(bounds(size)[1] for size in kept)))


FUNCTIONS: dict[str, Callable[..., Size]] = {
    "div": floor_div,
    "mod": floor_mod,
    "max": maximum,
    "min": minimum,
    "stretch": stretch,
}


def substitute(item: Any, values: Mapping[Symbol, Size]) -> Any:
    """Replace symbols in a size, or in nested tuples that hold sizes."""
    if not values:
        return item
    if isinstance(item, tuple):
        return tuple(substitute(x, values) for x in item)
    if not isinstance(item, Expr) or values.keys().isdisjoint(item.symbols):
        return item
    if isinstance(item, Symbol):
        return values[item]
    if isinstance(item, Call):
        return FUNCTIONS[item.function](*substitute(item.arguments, values))
    terms: list[tuple[Monomial, int]] = []
    for atoms, c in terms_of(item):
        new = substitute(atoms, values)
        terms += [(atoms, c)] if new == atoms else terms_of(product(new) * c)
    return from_terms(terms)


def stride_of(size: Size, symbol: Symbol) -> Size | None:
    """How much `size` grows with each step of `symbol`, or None where it is not linear in it."""
    stride = []
    for atoms, coefficient in terms_of(size):
        involved = [atom for atom in atoms if symbol in atom.symbols]
        if involved == [symbol]:
            stride.append((tuple(atom for atom in atoms if atom is not symbol), coefficient))
        elif involved:
            return None
    return from_terms(stride)


def linearize(index: Sequence[Size], shape: Sequence[Size]) -> Size:
    """The row-major offset of `index`. Undoes `delinearize` without leaving divisions behind."""
    offset: Size = 0
    for position, size in zip(index, shape, strict=True):
        offset = offset * size + position
        if isinstance(position, Expr) and not isinstance(position, Symbol):
            offset = _rejoin(offset)
    return offset


@functools.lru_cache(maxsize=512)
def _rejoin(size: Size) -> Size:
    """Cancel `div(a, b) * b + mod(a, b)` to `a`."""
    for atoms, coefficient in terms_of(size):
        for atom in atoms:
            if isinstance(atom, Call) and atom.function == "mod":
                a, b = atom.arguments
                scale = coefficient * product(other for other in atoms if other is not atom)
                joined = size + scale * (a - floor_div(a, b) * b - atom)
                if _count_calls(joined) < _count_calls(size):
                    return _rejoin(joined)
    return size


def _count_calls(size: Size) -> int:
    return sum(isinstance(atom, Call) for atoms, _ in terms_of(size) for atom in atoms)


def delinearize(offset: Size, shape: Sequence[Size]) -> list[Size]:
    index: list[Size] = []
    for size in reversed(shape[1:]):
        index.append(floor_mod(offset, size))
        offset = floor_div(offset, size)
    return [offset, *reversed(index)] if shape else []


def show(size: Size, name: Callable[[Symbol], str]) -> str:
    """Text in Python's expression grammar, ordered by the symbols' names and not their ages."""
    if isinstance(size, Symbol):
        return name(size)
    if isinstance(size, Call):
        arguments = [show(x, name) for x in size.arguments]
        if size.function not in ("div", "mod"):
            arguments.sort(key=lambda text: (text.lstrip("-").isdigit(), text))
        return f"{size.function}({', '.join(arguments)})"
    terms = [(sorted(show(x, name) for x in atoms), c) for atoms, c in terms_of(size)]
    text = ""
    for names, c in sorted(terms, key=lambda term: (not term[0], term[1] < 0, term[0])):
        text += (" - " if c < 0 else " + ") if text else "-" * (c < 0)
        text += "*".join([str(abs(c))] * (abs(c) != 1 or not names) + names)
    return text or "0"
