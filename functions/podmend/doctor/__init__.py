"""One small check for each finding."""
