"""The pause that parts one sitting from the next. Choices within a sitting are alike for dull reasons."""

import numpy as np

from agent.data.limits import MIN_USERS
from certifier.pools import Ints

MINUTE = 60_000_000
PAUSES = np.array([30, 45, 60, 90, 120, 180, 240, 360, 480, 720, 960]) * MINUTE
"""About half an octave apart. They end well short of a day, which parts any two dates."""
SAMPLED_EVENTS = 2_000_000
ENOUGH_USERS, ENOUGH_SHARE = 500, 0.2


def usual_pause(offsets: Ints, time: Ints) -> int:
    """The far side of the valley between gaps within sittings and gaps between them, or else the least."""
    gaps = np.diff(time[:SAMPLED_EVENTS])
    gaps[offsets[1:][offsets[1:] <= len(gaps)] - 1] = 0
    gaps = np.sort(gaps[gaps > 0])
    shorter = PAUSES[0] * 2.0 ** np.arange(-12, 0, 0.5)
    centres = np.append(shorter, PAUSES)
    density = np.searchsorted(gaps, centres * 2**0.5) - np.searchsorted(gaps, centres / 2**0.5)
    peak, density = np.maximum.accumulate(density)[len(shorter) :], density[len(shorter) :]
    in_valley = peak > 1.5 * density + 3 * np.sqrt(peak)
    if not in_valley.any():
        return int(PAUSES[0])
    return int(PAUSES[in_valley & (density <= 2 * density[in_valley].min() + peak / 100)][-1])


def enough_return(returning: int, users: int) -> bool:
    """Whether a run can do with the users who have a second sitting."""
    return returning >= min(ENOUGH_USERS, ENOUGH_SHARE * users) and not returning < MIN_USERS <= users


def in_words(pause: int) -> str:
    """As `--min-gap` takes it."""
    minutes = pause // MINUTE
    return f"{minutes}m" if minutes % 60 else f"{minutes // 60}h"
