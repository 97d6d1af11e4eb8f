"""The machine itself: the state folder, safe deletion, mounts, cgroups and disk use."""
