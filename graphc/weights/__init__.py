"""Where large constants live: the originals on a shelf, and the copies that code reads in memory."""
