"""The steps that decide each kind of write. They do no I/O: `handlers.batch` commits what they decide."""
