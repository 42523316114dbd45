# The tests of offloading.
