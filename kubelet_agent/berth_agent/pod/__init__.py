"""One pod's life, whatever runs it: Admit, the state machine, probes, hooks and status."""
