"""python -m bench.gpu_trial CACHE BUILD MODELS: the suite `gpu`, on a build made elsewhere."""

import sys
from pathlib import Path

from bench.config import Config
from bench.suites import gpu

if __name__ == "__main__":
    cache, build, models = sys.argv[1:]
    print(gpu.SUITE.run(Config(Path(cache), Path(build), models=models)))
