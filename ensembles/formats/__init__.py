"""One reader per library, votes from the notation, and the snapshot."""
