import os

# Two test workers fill two cores, so torch must not start threads of its own.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
