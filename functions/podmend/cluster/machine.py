"""What podmend takes from the machine that it runs on: a stopwatch, threads and chance.

The simulation puts its own in their place, so call them as `machine.monotonic()`, and import no name from here.
"""

from concurrent.futures import ThreadPoolExecutor as Pool
from secrets import token_hex
from time import monotonic, sleep

__all__ = ["Pool", "monotonic", "sleep", "token_hex"]
