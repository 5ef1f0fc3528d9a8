"""`roundsman backbones`"""

from pathlib import Path
from typing import Annotated

import typer


def backbones(
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="Also copy them here.")] = None,
) -> None:
    """Fetch the pretrained backbones, for use without internet."""
    from roundsman.backbones import BACKBONES
    from roundsman.files import replacing

    for backbone in BACKBONES:
        graph, path = backbone.open().graph, backbone.path
        if folder:
            path = folder / path.name
            with replacing(path) as file:
                file.write(graph)
        print(path)
