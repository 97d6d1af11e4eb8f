"""From the words of a command line to a command's arguments, and its help and completion."""
