"""Where the backbones' graphs come from: a folder if they are there, otherwise the hub, once."""

import hashlib
import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

from roundsman.backbones.runtime import Network, open_network
from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.progress import display_aside

log = logging.getLogger(__name__)

WEIGHTS_FILE = "model.safetensors"
FOLDER_VARIABLE = "ROUNDSMAN_BACKBONES"


def backbone_folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or Path.home() / ".cache" / "roundsman" / "backbones")


def hub_has(repository: str) -> bool:
    """Whether the weights are in the hub's cache, or could be downloaded now."""
    import huggingface_hub as hub

    try:
        cached = isinstance(hub.try_to_load_from_cache(repository, WEIGHTS_FILE), str)
        return cached or bool(hub.get_hf_file_metadata(hub.hf_hub_url(repository, WEIGHTS_FILE)))
    except Exception:  # the hub passes on the errors of its HTTP client, which differ by version
        return False


def fetch_weights(repository: str, offline_advice: str) -> Path:
    """A repository's safetensors file in the hub's cache, downloaded once with the hub's own progress bar."""
    import huggingface_hub as hub

    try:
        if not isinstance(found := hub.try_to_load_from_cache(repository, WEIGHTS_FILE), str):
            # With no network this fails at once, where the download would try again for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, WEIGHTS_FILE))
            log.info("Fetching %s, once", repository)
            with display_aside():
                found = hub.hf_hub_download(repository, WEIGHTS_FILE)
    except Exception as error:  # the hub passes on the errors of its HTTP client, which differ by version
        raise RoundsmanError(
            f"cannot download {repository} from huggingface.co. With no internet here, {offline_advice}"
        ) from error
    return Path(found)


@dataclass(frozen=True)
class Backbone:
    name: str
    family: str  # the module that writes its graph
    taps: tuple[int, ...]  # the stages or blocks whose maps it gives; it is cut after the last
    edition: int  # goes up whenever the graph changes, so that an older file is not taken for it
    repository: str
    weights_sha256: str
    stride: int  # a picture's sides must be multiples of this

    @property
    def path(self) -> Path:
        return backbone_folder() / f"{self.name}-{self.edition}.onnx"

    def graph(self) -> bytes:
        if self.path.is_file():
            return self.path.read_bytes()
        from safetensors.numpy import load

        graph: bytes = resolve_name(f"{__package__}.{self.family}:write_graph")(load(self.weights()), self.taps)
        with replacing(self.path) as file:
            file.write(graph)
        return graph

    def open(self) -> Network:
        graph = self.graph()
        try:
            return open_network(graph)
        except Exception as error:  # ONNX Runtime's errors share no base
            raise RoundsmanError(f"{self.path}: the backbone is damaged; delete it or copy it again") from error

    def weights(self) -> bytes:
        """The published safetensors file."""
        advice = f"run `roundsman backbones DIR` on a connected machine and copy its files to {self.path.parent}"
        found = fetch_weights(self.repository, advice)
        weights = found.read_bytes()
        if hashlib.sha256(weights).hexdigest() != self.weights_sha256:
            raise RoundsmanError(f"{found}: is not the published {self.repository}; delete it and try again")
        return weights


FAST = Backbone(
    "mobilenet",
    "mobilenet",
    (1, 2, 4),
    1,
    "timm/mobilenetv3_large_100.ra_in1k",
    "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    16,
)
STRONG = Backbone(
    "dinov2",
    "dinov2",
    (6, 9),
    1,
    "facebook/dinov2-small",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    14,
)
# Earlier blocks describe a patch, later ones the object; small flaws show best in the middle.
LOCAL = replace(STRONG, name="dinov2-local", taps=(5, 7))
BACKBONES = (FAST, STRONG, LOCAL)
