"""Feature extractors, and the one place that opens ONNX Runtime.

`FAST.open().run(batch)` takes uint8 N x H x W x 3 and gives the pooled features, then the maps, each N x h x w x C.
"""

from roundsman.backbones.runtime import Network, open_network
from roundsman.backbones.store import BACKBONES, FAST, LOCAL, STRONG, Backbone

__all__ = ["BACKBONES", "FAST", "LOCAL", "STRONG", "Backbone", "Network", "open_network"]
