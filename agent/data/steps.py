"""The steps that `--as-is` can leave out. It imports nothing heavy, since `--help` lists them."""

from typing import Literal

ReadingStep = Literal[
    "returns", "placeholders", "duplicates", "follow-on", "baskets", "partitions", "joins", "sampling"
]
Safeguard = Literal["clones", "leaks", "clocks"]
Step = Literal[ReadingStep, Safeguard]
