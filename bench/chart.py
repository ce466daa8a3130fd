"""The chart of docs/performance.md: our cost as a multiple of HAProxy's."""

from statistics import median

from rows import interval

LEFT, TOP, ROW, UNIT = 340, 44, 30, 360  # pixels; UNIT is the length of HAProxy's bar


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    ends = f'x1="{x1:.0f}" y1="{y1:.0f}" x2="{x2:.0f}" y2="{y2:.0f}"'
    return f'<line {ends} stroke="{colour}" stroke-width="2"/>'


def draw(bars: list[tuple[str, list[float], float]]) -> str:
    """Each bar is a title, the ratios of the rounds, and the target."""
    width, bottom = LEFT + UNIT * 1.4, TOP + ROW * len(bars)
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    parts += [text(10, 20, "Cost over HAProxy's: median, 95% interval, and target (red)")]
    for number, (title, ratios, target) in enumerate(bars):
        y = TOP + ROW * (number + 0.5)
        low, high, middle = (UNIT * min(each, 1.38) for each in (*interval(ratios), median(ratios)))
        parts += [
            text(LEFT - 8, y + 4, title, "end"),
            f'<rect x="{LEFT}" y="{y - 10:.0f}" width="{middle:.0f}" height="20" fill="#9cc3e6"/>',
            text(LEFT + 6, y + 4, f"{median(ratios):.2f}"),
            line(LEFT + low, y, LEFT + high, y, "#1f3a56"),
            line(LEFT + UNIT * target, y - 12, LEFT + UNIT * target, y + 12, "#c0392b"),
        ]
    parts.insert(1, line(LEFT + UNIT, TOP - 4, LEFT + UNIT, bottom + 4, "#bbbbbb"))
    parts += [text(LEFT + UNIT, bottom + 20, "HAProxy", "middle")]
    size = f'width="{width:.0f}" height="{bottom + 30}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
