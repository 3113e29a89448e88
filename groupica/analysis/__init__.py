"""What can be learnt from a saved result."""
