"""Jobs."""

ALL = ()
