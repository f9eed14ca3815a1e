"""Where the modules of earlier releases are now."""

MOVED = {
    "aec": "core.aec",
    "batch": "core.batch",
    "bits": "jit.bits",
    "canvas": "render.canvas",
    "compiled": "jit.compiled",
    "fields": "jit.fields",
    "files": "formats.files",
    "game": "core.game",
    "kernels": "core.kernels",
    "layout": "core.layout",
    "memory": "jit.memory",
    "positions": "core.positions",
    "recycling": "jit.recycling",
    "rng": "jit.rng",
    "sampling": "core.sampling",
    "threads": "jit.threads",
    "window": "render.window",
    "words": "render.words",
}
