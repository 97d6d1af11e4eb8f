"""`--report`: one HTML page that needs no other file. Importing this loads Matplotlib, which is slow."""

from berth_sim.replay.report.page import render

__all__ = ["render"]
