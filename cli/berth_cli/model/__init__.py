"""A cluster held in this process, for the commands that ask what would happen."""
