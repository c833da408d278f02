"""scikit-learn's checks of X, where the library's own do not do as well."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from bisectkm._base.checks import numeric_array
from bisectkm._base.vector_columns import frame_columns, holds_vectors, is_from
from bisectkm._rows.data import DTYPES


def checked(estimator: Any, X: Any, *, reset: bool) -> Any:
    """No copy and no pass over the values: the library reports any that are not finite."""
    rows = _plain_rows(X)
    if rows is not None and not reset and _has_fitted_columns(estimator, X):
        return rows  # scikit-learn's checks would take longer than a small prediction.
    if not reset:
        check_is_fitted(estimator)
    if rows is None:
        X = numeric_array("X", X) if _is_read_here(X) else X
        X = validate_data(
            estimator, X, reset=reset, accept_sparse="csr", dtype=DTYPES, ensure_all_finite=False
        )
    else:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        X = rows
    if not reset and (shape := np.shape(estimator.cluster_centers_))[1:] != X.shape[1:]:
        raise ValueError(f"X has {X.shape[1]} columns, but cluster_centers_ has shape {shape}")
    return X


def _has_fitted_columns(estimator: Any, X: Any) -> bool:
    names = X.columns.tolist() if hasattr(X, "columns") else []
    width = np.shape(getattr(estimator, "cluster_centers_", ()))[1:]
    same_width = X.shape[1:] == width == (getattr(estimator, "n_features_in_", 0),)
    return same_width and names == list(getattr(estimator, "feature_names_in_", []))


def float_type(X: Any) -> type:
    """The dtype that scikit-learn gives results in."""
    return np.float32 if X.dtype == np.float32 else np.float64


def _plain_rows(X: Any) -> Any:
    """X as scikit-learn would pass it on, if that is plain to see; else None."""
    if is_from(X, "pandas", "DataFrame") and all(
        isinstance(dtype, np.dtype) and dtype in DTYPES for dtype in X.dtypes
    ):
        X = X.to_numpy()
    plain = type(X) is np.ndarray or is_from(X, "scipy.sparse", "csr_matrix", "csr_array")
    return X if plain and X.ndim == 2 and X.dtype in DTYPES and min(X.shape) else None


def _is_read_here(X: Any) -> bool:
    """Whether scikit-learn would refuse X, drop its mask, or load it from disk without a word."""
    kinds = ("numpy.ma", "MaskedArray"), ("torch", "Tensor"), ("h5py", "Dataset"), ("zarr", "Array")
    return any(is_from(X, *kind) for kind in kinds) or holds_vectors(X) or bool(frame_columns(X))


def row_weights(sample_weight: Any, X: Any) -> Any:
    return np.full(X.shape[0], sample_weight) if isinstance(sample_weight, Real) else sample_weight
