"""The targets as an SVG: one bar each, drawn against its limit."""

from html import escape

from .results import Target

WIDTH, LABELS, TOP, ROW = 760, 320, 26, 19
LIMIT = 170
# A bar that would be longer is cut off here. Its figure is beside it.
LONGEST = 1.4 * LIMIT
# There is no background, and each of these has a contrast of 4 to 1 on both white and black.
GREY, BLUE, ORANGE = "#757a82", "#2f7bd9", "#c8591a"


def draw(targets: list[Target]) -> str:
    """A limit of zero has no scale, so such a target is left out."""
    drawn = [target for target in targets if target.limit]
    height, line = TOP + ROW * len(drawn) + 6, LABELS + LIMIT
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        f' viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="{GREY}">',
        "<title>The worst reading of each target, against its limit. Shorter is better.</title>",
        *(_row(target, TOP + ROW * place) for place, target in enumerate(drawn)),
        f'<text x="{line}" y="14" text-anchor="middle">limit</text>',
        f'<path d="M{line} 19V{height}" stroke="{GREY}" stroke-dasharray="3 2"/>',
        "</svg>\n",
    ]
    return "\n".join(elements)


def _row(target: Target, top: int) -> str:
    length = min(max(LIMIT * target.worst() / target.limit, 1), LONGEST)
    colour, verdict = (BLUE, "") if target.met() else (ORANGE, ", missed")
    name = escape(target.name.replace("`", ""))
    reading = escape(f"{target.show(target.worst())} {target.unit}{verdict}")
    return (
        f'<text x="{LABELS - 8}" y="{top + 11}" text-anchor="end">{name}</text>'
        f'<rect x="{LABELS}" y="{top}" width="{length:.0f}" height="13" fill="{colour}"/>'
        f'<text x="{LABELS + max(length, LIMIT) + 6:.0f}" y="{top + 11}">{reading}</text>'
    )
