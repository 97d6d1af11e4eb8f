"""The scheduler: a pure placement core, and the elected service around it."""
