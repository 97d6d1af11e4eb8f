"""Gang scheduling: the pods of a PodGroup get nodes together or not at all."""
