add_subdirectory(cli)
add_subdirectory(serve)
add_subdirectory(lambda)
add_subdirectory(sql)

option(DEEPWOOD_PYTHON "Build the Python package, into python/ of the build folder" OFF)
if(DEEPWOOD_PYTHON)
  add_subdirectory(python)
endif()
