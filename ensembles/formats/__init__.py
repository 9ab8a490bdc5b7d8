"""Stored pickles name `catboost_hash` by this path, so it stays. The readers are in `dtbdd.formats`."""
