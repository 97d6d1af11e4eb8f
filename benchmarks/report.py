"""Figures as markdown tables, each row with its target."""

import sys
import time


class Table:
    def __init__(self, *heading):
        self._rows = [[*heading, "Target"], ["---"] * (len(heading) + 1)]
        self.all_met = True

    def add(self, title, *figures, target="", met=True):
        verdict = target and f"{target}: {'met' if met else 'missed'}"
        self._rows.append([title, *map(number, figures), verdict])
        self.all_met &= met

    def at_most(self, title, figure, most, why=""):
        self.add(title, figure, target=f"at most {number(most)}{why and f' ({why})'}", met=figure <= most)

    def __str__(self):
        return "\n".join(f"| {' | '.join(row)} |" for row in self._rows)


def number(value):
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def progress(text):
    print(time.strftime("%T"), text, file=sys.stderr, flush=True)
