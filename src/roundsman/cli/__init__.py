"""The command line. Each command has its own file, and imports what is heavy only when it runs."""

from roundsman.cli.stopping import interruptible


def main() -> None:
    with interruptible():
        from roundsman.cli.app import run

        run()
