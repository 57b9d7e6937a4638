"""A plan's arrays in one .npz file, which loads without pickle."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...models.storage import AnyPath, naming, replacing

FORMAT = 1


def save_arrays(path: AnyPath, ids: NDArray[Any], **arrays: Any) -> None:
    plain_ids = ids if ids.dtype.kind == "i" else np.array(ids.tolist(), str)
    # 64 bits is what DGL and PyG index with.
    wide: Any = {name: np.asarray(array, np.int64) for name, array in arrays.items()}
    with naming(path), replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, format=FORMAT, ids=plain_ids, **wide)
