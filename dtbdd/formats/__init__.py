"""Models from files and objects, and back: a folder per library."""
