"""C, Java and Python, each lowered to one small form that one machine evaluates on symbols."""
