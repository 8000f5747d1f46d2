"""The raster networks that bundled models once had, with which old documents drew their shapes."""

import shapebm_resources
from shapebm.networks.raster import RasterWeights, raster_weight_shapes
from shapebm.storage.tensor_file import open_tensors

FORMAT, VERSION = "shapebm-retired-network", 1

ONCE_WITHOUT_NETWORK = ("creatures-bbp",)
"""The bundled models that had no detail network then, and have one now."""


def retired_network(name: str) -> RasterWeights | None:
    """That of the bundled model `name`, unless it still has its own."""
    files = {path.stem: path for path in shapebm_resources.RETIRED_NETWORKS.glob("*.safetensors")}
    if name not in files:
        return None
    with open_tensors(files[name], FORMAT, VERSION, "network") as (header, read):
        return RasterWeights({key: read(key) for key in raster_weight_shapes(1)}, header["recipe"])
