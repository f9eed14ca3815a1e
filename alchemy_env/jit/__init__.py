"""What compiled code needs from Numba and NumPy: the cache, records, bits, random streams, memory and threads."""
