"""The start of the `berth` command, before anything slow is imported."""

import gc
import io
import sys


def main(as_plugin: bool = False) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Garbage collection during imports, and again at exit, would take a fifth of a short command's time.
    gc.set_threshold(100_000)
    try:
        from berth_cli.main import run

        status = run(sys.argv[1:], as_plugin)
    except KeyboardInterrupt:
        status = 130
    gc.freeze()
    sys.exit(status)


def kubectl_plugin() -> None:
    main(as_plugin=True)


if __name__ == "__main__":
    main()
