"""CloudEvents and HTTP in, references out."""
