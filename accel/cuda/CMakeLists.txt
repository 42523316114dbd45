# The CUDA module.
