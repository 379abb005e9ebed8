"""Operations on serialized priors: nested mappings with an array over groups per number."""

from collections.abc import Callable
from typing import Any

import numpy as np

from priorly.numerics.arrays import Array, Index


def take_serialized(serialized: Any, index: Index) -> Any:
    return _map_arrays(serialized, lambda array: array if len(array) == 1 else array[index])


def broadcast_serialized(serialized: Any, group_count: int) -> Any:
    """Broadcast every array in `serialized` to `group_count` rows."""
    return _map_arrays(
        serialized, lambda array: np.broadcast_to(array, (group_count, *array.shape[1:]))
    )


def _map_arrays(serialized: Any, transform: Callable[[Array], Array]) -> Any:
    if isinstance(serialized, dict):
        return {key: _map_arrays(value, transform) for key, value in serialized.items()}
    return transform(serialized) if isinstance(serialized, np.ndarray) else serialized
