"""Fits the polynomials of passes/math by Remez's exchange, and writes their coefficients.

Usage: python tests/backend/fit_polynomials.py > passes/math/coefficients.py
"""

import itertools

import mpmath as mp
import numpy as np

mp.mp.dps = 90
GRID_POINTS = 600
HALF_LN2 = mp.mpf("0.3467")
# Of m - 1, and of the square of (m - 1) / (m + 1), for m between the roots of 1/2 and 2.
MANTISSAS = (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1)
ATANH_SQUARES = (0, mp.mpf("0.02944"))


def horner(coefficients, t):
    return mp.polyval(coefficients[::-1], t)


def remez(function, interval, count, start=(), below=0):
    """The `count` coefficients, the first being `start`, with the least relative error.

    With `below`, also that many after the 1 of a denominator. Gives both lists and the error.
    """
    low, high = interval
    angles = [mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS)]
    grid = [(low + high) / 2 - (high - low) / 2 * mp.cos(angle) for angle in angles]
    values = [function(t) for t in grid]
    # Without this the error would seem to change sign where the free terms all do.
    flips = [mp.sign(t) ** len(start) for t in grid]
    free = count - len(start)
    points = free + below + 1
    chosen = [int((i + 0.7) * GRID_POINTS / (points + 0.4)) for i in range(points)]
    denominator = [1]
    for _ in range(12):
        rows = [
            [grid[i] ** k for k in range(len(start), count)]
            + [-values[i] * grid[i] ** k for k in range(1, below + 1)]
            + [(-1) ** row * flips[i] * values[i] * horner(denominator, grid[i])]
            for row, i in enumerate(chosen)
        ]
        solved = list(mp.lu_solve(rows, [values[i] - horner(start, grid[i]) for i in chosen]))
        numerator, denominator = [*start, *solved[:free]], [1, *solved[free:-1]]
        errors = [
            flip * (horner(numerator, t) / horner(denominator, t) / value - 1)
            for t, value, flip in zip(grid, values, flips, strict=True)
        ]
        chosen = alternating_peaks(errors, points)
    return numerator, denominator, max(map(abs, errors))


def alternating_peaks(errors, count):
    runs = itertools.groupby(enumerate(errors), key=lambda item: item[1] > 0)
    peaks = [max(run, key=lambda item: abs(item[1])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(peaks[0][1]) < abs(peaks[-1][1]) else -1)
    return [i for i, _ in peaks]


def odd(function):
    """What multiplies x in an odd function of x, as a function of x squared."""
    return lambda z: function(mp.sqrt(z)) / mp.sqrt(z)


def scaled_erfc(centred):
    t = centred + 0.5
    x = 3 * t / (1 - t)
    return (mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x) - 1) / t


def sine_of_turns(t):
    return mp.sin(2 * mp.pi * t)


def twice_atanh(s):
    return 2 * mp.atanh(s)


def log1p_ratio(f):
    return mp.log1p(f) / f


def expm1_ratio(r):
    return mp.expm1(r) / r


AROUND_ZERO = (-HALF_LN2, HALF_LN2)
# A name, what it approximates, and for each type: a function, an interval, a count and a start.
FITS = [
    ("EXP", "exp(r) in r, for |r| <= ln(2) / 2",
     {"F32": (mp.exp, AROUND_ZERO, 6, [1]), "F64": (mp.exp, AROUND_ZERO, 12, [1, 1])}),
    ("EXPM1", "expm1(r) / r in r, for |r| <= ln(2) / 2",
     {"F32": (expm1_ratio, AROUND_ZERO, 6, [1]), "F64": (expm1_ratio, AROUND_ZERO, 12, [1, 0.5])}),
    ("LOG1P", "log1p(f) / f in f, for 1 + f between the roots of 1/2 and 2",
     {"F32": (log1p_ratio, MANTISSAS, 9, [1])}),
    ("ATANH", "2 atanh(s) / s in s^2, for |s| < 0.1716",
     {"F64": (odd(twice_atanh), ATANH_SQUARES, 8, [2])}),
    ("LONG_ATANH", "the same, beyond the precision of a float64",
     {"F64": (odd(twice_atanh), ATANH_SQUARES, 10, [2, mp.mpf(2) / 3])}),
    ("SIN_OF_TURNS", "sin(2 pi t) / t in t^2, for |t| <= 1/4, to the precision of a float32",
     {"F64": (odd(sine_of_turns), (0, 1 / 16), 5, [])}),
    ("SIN", "sin(r) / r in r^2, for |r| <= 0.8", {"F64": (odd(mp.sin), (0, 0.64), 7, [1])}),
    ("COS", "cos(r) in r^2, for |r| <= 0.8",
     {"F64": (lambda z: mp.cos(mp.sqrt(z)), (0, 0.64), 8, [1, -0.5])}),
    ("ATAN", "atan(t) / t in t^2, for |t| <= 1",
     {"F32": (odd(mp.atan), (0, 1), 9, [1]), "F64": (odd(mp.atan), (0, 1), 20, [1])}),
    ("ERF", "erf(x) / x in x^2, for |x| <= 1", {"F64": (odd(mp.erf), (0, 1), 12, [])}),
    ("ERFC", "(erfc(x) exp(x^2) (1 + 2 x) - 1) / t in t - 1/2, where t = x / (x + 3) and x >= 0",
     {"F32": (scaled_erfc, (-0.5, 0.26), 10, []), "F64": (scaled_erfc, (-0.5, 0.4), 23, [])}),
]  # fmt: skip


def table(name, entries):
    print(f"{name} = {{")
    for dtype, coefficients, error in entries:
        number = {"F32": np.float32, "F64": np.float64}[dtype]
        texts = [repr(float(str(number(float(c))))) + "," for c in coefficients]
        print(f"    {dtype}: (  # relative error {float(error):.1e}")
        for at in range(0, len(texts), step := 5 if dtype == "F32" else 3):
            print("        " + " ".join(texts[at : at + step]))
        print("    ),")
    print("}")


def main():
    print(
        '"""Minimax polynomials, lowest power first. tests/backend/fit_polynomials.py writes this."""'
    )
    print("\nfrom graphc.ir.types import F32, F64\n\n# fmt: off")
    for name, meaning, problems in FITS:
        print(f"# {meaning}")
        table(name, [(dtype, *remez(*problem)[::2]) for dtype, problem in problems.items()])
    numerator, denominator, error = remez(odd(mp.erf), (0, 3.9**2), 6, below=5)
    print("# erf(x) / x as a ratio in x^2, for |x| <= 3.9")
    table("ERF_NUMERATOR", [("F32", numerator, error)])
    table("ERF_DENOMINATOR", [("F32", denominator, error)])
    print("\n# The first 256 bits after the point.")
    for name, x in {
        "LN2": mp.ln2,
        "QUARTER_PI": mp.pi / 4,
        "TURNS_PER_RADIAN": 0.5 / mp.pi,
    }.items():
        print(f"{name} = 0x{int(mp.ldexp(x, 256)):064X}")


if __name__ == "__main__":
    main()
