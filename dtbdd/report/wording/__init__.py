"""Each result in sentences, and as the sections that every format shows."""
