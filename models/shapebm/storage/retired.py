"""The former raster networks of the bundled models, which are needed to migrate old documents."""

import shapebm_resources
from shapebm.networks.raster import RasterWeights, raster_weight_shapes
from shapebm.storage.tensor_file import open_tensors

FORMAT, VERSION = "shapebm-retired-network", 1

FORMERLY_WITHOUT_NETWORK = ("creatures-bbp",)
"""The bundled models that have a detail network now, but had none in those documents' time."""


def retired_network(name: str) -> RasterWeights | None:
    """The former detail network of the bundled model `name`; None if it has not been replaced."""
    files = {path.stem: path for path in shapebm_resources.RETIRED_NETWORKS.glob("*.safetensors")}
    if name not in files:
        return None
    with open_tensors(files[name], FORMAT, VERSION, "network") as (header, read):
        return RasterWeights({key: read(key) for key in raster_weight_shapes(1)}, header["recipe"])
