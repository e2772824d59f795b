"""Where the command starts. Ctrl-C is looked after before anything slow is imported."""

import signal
import sys

from gpuamelia.interrupts import safe_interrupts


def main() -> None:
    try:
        with safe_interrupts():
            from gpuamelia.cli.main import main as run_command

            run_command()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python would print an interrupt that came as it shut down.


if __name__ == "__main__":
    main()
