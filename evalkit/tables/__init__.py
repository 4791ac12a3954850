"""Reading, writing and aligning users' tables."""
