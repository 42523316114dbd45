# Defines deepwood::deepwood. Where /lib links to /usr/lib, only the real path gives the prefix.
get_filename_component(_deepwood_folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include("${_deepwood_folder}/deepwood-targets.cmake")
unset(_deepwood_folder)
