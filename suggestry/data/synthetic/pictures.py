"""Abstract pictures for synthetic papers."""

import random

_PALETTES = [
    ("#12343b", "#2d6a6f", "#e1b382", "#f3ead8"),
    ("#1d2d50", "#4a6fa5", "#f2a65a", "#eef1f6"),
    ("#5b2333", "#b8503c", "#e9b872", "#f7efe2"),
    ("#22382b", "#5c8a5a", "#c9d8a3", "#f4f1de"),
    ("#30264a", "#7a639b", "#e8a598", "#f5edf0"),
]
_SHAPES = ["M0 0h2a2 2 0 0 1-2 2z", "M0 0h2L0 2z", "M0 1a1 1 0 0 1 2 0a1 1 0 0 1-2 0", "M0 0a1 1 0 0 0 2 0z"]


def picture(item_id: str) -> str:
    """Six tiles as SVG, which follow from the id."""
    rng = random.Random(item_id)
    palette, tiles = rng.choice(_PALETTES), []
    for place in range(6):
        ground, figure = rng.sample(palette, 2)
        tiles.append(
            f'<g transform="translate({place % 3 * 2} {place // 3 * 2}) rotate({90 * rng.randrange(4)} 1 1)">'
            f'<path d="M0 0h2v2H0z" fill="{ground}" shape-rendering="crispEdges"/>'
            f'<path d="{rng.choice(_SHAPES)}" fill="{figure}"/></g>'
        )
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="600" height="400" viewBox="0 0 6 4">{"".join(tiles)}</svg>'
