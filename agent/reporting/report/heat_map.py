"""A sample of the N×N matrix as a few SVG paths."""

from collections import defaultdict
from itertools import groupby
from math import ceil

from markupsafe import Markup

SHADES = 8


def shows_diagonal(matrix: tuple[tuple[int, ...], ...]) -> bool:
    """Whether the eye would see it. In a sample this small, even a true rule's often is blank."""
    own = [row[place] for place, row in enumerate(matrix)]
    others = (sum(map(sum, matrix)) - sum(own)) / max(len(own) * (len(own) - 1), 1)
    return (
        len(own) >= 8 and 2 * sum(cell > 0 for cell in own) >= len(own) and sum(own) / len(own) >= 3 * others
    )


def heat_map(matrix: tuple[tuple[int, ...], ...]) -> Markup:
    """The darkest shade is the matrix's largest cell."""
    peak, strokes = max(max(map(max, matrix)), 1), defaultdict(list)
    for y, row in enumerate(matrix):
        x = 0
        for shade, cells in groupby(ceil(SHADES * cell / peak) for cell in row):
            width = len(list(cells))
            strokes[shade].append(f"M{x} {y}h{width}")
            x += width
    paths = "".join(
        f'<path opacity="{shade / SHADES}" d="{"".join(parts)}"/>'
        for shade, parts in strokes.items()
        if shade
    )
    return Markup(
        f'<svg class="heat" viewBox="0 -.5 {len(matrix)} {len(matrix)}" role="img" '
        f"aria-label=\"Each user's set against each user's next choices\">{paths}</svg>"
    )
