add_subdirectory(cli)

option(DEEPWOOD_PYTHON "Build the Python package, into python/ of the build folder" OFF)
if(DEEPWOOD_PYTHON)
  add_subdirectory(python)
endif()
