"""Applying a photo network for the inspector, in a process: describing would hold the GIL."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from safetensors.numpy import load_file, save_file

from shapebm.masks.selection import ALL, Selection
from shapebm.recognition.attributes import Match, match_attributes, read_attributes
from shapebm.recognition.localisation import PhotoSurvey, Scan, open_scene
from shapebm.recognition.network import load_photo_network
from shapebm_app.workers.process import spare_cores
from shapebm_app.workers.scratch_job import ScratchJob

if TYPE_CHECKING:
    from shapebm_app.workers.child import Link


class SurveyRequest(NamedTuple):
    sources: tuple[Path, ...] = ()
    split: str = ALL
    classes: tuple[str, ...] = ()
    tables: tuple[Path, ...] = ()


class SurveyJob(ScratchJob):
    def __init__(self, network: Path, request: SurveyRequest) -> None:
        paths = {name: list(map(str, getattr(request, name))) for name in ("sources", "tables")}
        super().__init__(
            __name__, {"network": str(network), **request._asdict(), **paths}, spare_cores()
        )

    def poll(self) -> tuple[PhotoSurvey, list[Match]] | None:
        if not (message := self.result()):
            return None
        survey = PhotoSurvey(message["names"], message["classes"], **load_file(self.output))
        return survey, [Match(*match) for match in message["matches"]]


class ScanJob(ScratchJob):
    def __init__(self, network: Path, scene: Path) -> None:
        super().__init__(__name__, {"network": str(network), "scene": str(scene)}, spare_cores())

    def poll(self) -> Scan | None:
        return Scan(**load_file(self.output)) if self.result() else None


def work(link: "Link", network: str, output: str, **request: Any) -> dict[str, Any]:
    """In the child."""
    from shapebm.recognition.extraction import read_photos
    from shapebm.recognition.inference import feature_logits

    loaded = load_photo_network(network)
    if "scene" in request:
        scan = Scan.of(loaded, open_scene(Path(request["scene"])), progress=link.progress)
        save_file(scan._asdict(), output)
        return {}
    sources, tables = (list(map(Path, request[name])) for name in ("sources", "tables"))
    selection = Selection([request["split"]], request["classes"])
    photos = read_photos(sources, selection, loaded.codebooks, link.progress)
    attributes = read_attributes(tables, photos) if tables else None
    logits = feature_logits(loaded, photos.histograms)
    names, classes, strongest, activity = PhotoSurvey.of(photos, logits)
    save_file({"strongest": strongest, "activity": activity}, output)
    matches = match_attributes(logits, attributes, photos.splits == "test") if attributes else []
    return {"names": names, "classes": classes, "matches": matches}
