"""Groups of horizontal bars, as SVG."""

from html import escape

from benchmarks.report import number

_WIDTH, _LONGEST_BAR, _MARGIN, _LINE = 720, 520, 16, 18
_COLOURS = {"Kubernetes": "#8c959f", "Berth": "#0969da"}


def bars(title, groups):
    """`groups` has, under each group's title, each system's figure."""
    most = max(value for each in groups.values() for value in each.values())
    y = _MARGIN + _LINE
    parts = [f'<text x="{_MARGIN}" y="{y}" font-size="16" font-weight="bold">{escape(title)}</text>']
    for label, figures in groups.items():
        y += _LINE + 12
        parts.append(f'<text x="{_MARGIN}" y="{y}">{escape(label)}</text>')
        for system, value in figures.items():
            y += _LINE
            length = round(_LONGEST_BAR * value / most)
            parts += [
                f'<rect x="{_MARGIN}" y="{y - 12}" width="{length}" height="15" fill="{_COLOURS[system]}"/>',
                f'<text x="{_MARGIN + length + 6}" y="{y}">{number(value)} {system}</text>',
            ]
    size = f'width="{_WIDTH}" height="{y + _MARGIN}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">',
            f'<rect {size} fill="white"/>',
            *parts,
            "</svg>\n",
        ]
    )
