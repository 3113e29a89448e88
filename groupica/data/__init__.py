"""Finding, checking, reading and cleaning the runs."""
