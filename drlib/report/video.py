"""Animations."""

import io
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw


def animation(films: Mapping[str, list[np.ndarray]], seconds_a_frame: float) -> bytes:
    """The films side by side, as a GIF that plays in real time."""
    pictures = []
    for frames in zip(*films.values(), strict=True):
        picture = Image.fromarray(np.hstack(frames))
        for place, name in enumerate(films):
            pen, left = ImageDraw.Draw(picture), place * frames[0].shape[1]
            pen.line((left, 0, left, picture.height), "white", 8)
            pen.text((left + 10, 4), name, "black", font_size=14)
        pictures.append(picture.quantize(16))
    content, milliseconds = io.BytesIO(), round(1000 * seconds_a_frame)
    pictures[0].save(content, "GIF", append_images=pictures[1:], duration=milliseconds, loop=0)
    return content.getvalue()
