"""`roundsman demo`"""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="Where the demo writes.")] = Path("roundsman-demo"),
) -> None:
    """Teach, inspect and write reports on rendered pictures."""
    from roundsman.demo import run_demo

    for line in run_demo(folder):
        print(line, flush=True)
