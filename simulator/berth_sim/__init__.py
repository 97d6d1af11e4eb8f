"""A whole cluster in memory, on a virtual clock. Every decision in it is made by the real code."""
