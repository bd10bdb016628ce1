"""Top-level names for arithmetic, linear algebra and Fourier transforms."""

_TRANSFORMS = ["fft", "fft2d", "fft3d", "ifft", "ifft2d", "ifft3d"]
_MATRIX_FUNCTIONS = {
    "matrix_band_part": "band_part",
    "matrix_determinant": "det",
    "matrix_diag": "diag",
    "matrix_diag_part": "diag_part",
    "matrix_inverse": "inv",
    "matrix_set_diag": "set_diag",
    "matrix_solve": "solve",
    "matrix_solve_ls": "lstsq",
    "matrix_transpose": "matrix_transpose",
    "matrix_triangular_solve": "triangular_solve",
    "self_adjoint_eig": "eigh",
    "self_adjoint_eigvals": "eigvalsh",
}
# Before 1.0, each of these had a twin for batches.
_BATCHED = {
    **{name: f"signal.{name}" for name in _TRANSFORMS},
    **{name: f"linalg.{name}" for name in ("cholesky", "cholesky_solve", "svd")},
    **{name: f"linalg.{target}" for name, target in _MATRIX_FUNCTIONS.items()},
}

ALIASES = {
    **_BATCHED,
    **{f"batch_{name}": path for name, path in _BATCHED.items()},
    **{name: f"linalg.{name}" for name in ("eye", "norm", "qr", "trace")},
    "complex_abs": "math.abs",
    "diag": "linalg.tensor_diag",
    "diag_part": "linalg.tensor_diag_part",
    "inv": "math.reciprocal",
    "matrix_square_root": "linalg.sqrtm",
    "mul": "math.multiply",
    "neg": "math.negative",
    "spectral": "signal",
    "sub": "math.subtract",
}
