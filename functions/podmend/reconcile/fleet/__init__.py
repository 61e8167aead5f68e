"""A sweep over many resources."""
