"""The progress bar, for terminals and notebooks alike."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(steps: int, show: bool = True) -> Any:
    """A text bar over training steps, with the time remaining."""
    # Text on stderr, unlike a widget, also reaches the terminal under papermill.
    return tqdm(
        total=steps,
        disable=not show,
        file=sys.stderr,
        desc="Training",
        unit=" steps",
        unit_scale=True,
        smoothing=0,
        mininterval=1,
        miniters=0,
    )
