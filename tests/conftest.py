import os
import signal

# Two test workers fill two cores, so torch must not start threads of its own.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
# A suite that was started in the background ignores Ctrl-C, and so would the runs that the tests stop with it.
signal.signal(signal.SIGINT, signal.default_int_handler)
