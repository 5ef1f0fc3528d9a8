"""The size of the core: its wheel, installed with what it requires into an empty environment."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import heading, row

ROOT = Path(__file__).parents[1]
LARGEST_SHOWN = 5


def megabytes(folder: Path) -> tuple[float, float]:
    """What its files hold, and what they take on this disk. Links are not followed."""
    found = [path.lstat() for path in folder.rglob("*")]
    return sum(each.st_size for each in found) / 1e6, sum(each.st_blocks for each in found) * 512 / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        environment = Path(scratch, "env")
        pip = [environment / "bin" / "pip", "--quiet"]
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", scratch, ROOT], check=True)
        [wheel] = Path(scratch).glob("*.whl")
        subprocess.run([*pip, "install", "--constraint", ROOT / "requirements.lock", wheel], check=True)
        sizes = {"The environment": megabytes(environment)}
        packages = {path.name: megabytes(path) for path in environment.glob("lib/*/site-packages/*/")}
        sizes |= sorted(packages.items(), key=lambda each: each[1], reverse=True)[:LARGEST_SHOWN]
        subprocess.run([environment / "bin" / "roundsman", "init", "site"], cwd=scratch, check=True, stdout=sys.stderr)

        heading(f"The core, from a wheel of {wheel.stat().st_size / 1e6:.0f} MB", "Folder", "MB of files", "MB on disk")
        for name, size in sizes.items():
            row(name, *(f"{each:,.0f}" for each in size))


if __name__ == "__main__":
    main()
