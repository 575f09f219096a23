"""The command line."""

import gc
import os

gc.set_threshold(50_000, 20, 100)  # histories hold no cycles, and searching them is slow
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads spin as it loads
