"""The start of the `kgtoolkit` process."""

import atexit
import gc

from kgtoolkit.cli import main


def run() -> None:
    # Importing torch, pandas and numba makes a million lasting objects. Searching them for garbage, again and again
    # as they load and then at exit, would take a quarter of a short command's time.
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 200)
    atexit.register(gc.freeze)
    main(prog_name="kgtoolkit")


if __name__ == "__main__":
    run()
