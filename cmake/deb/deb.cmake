# One Debian package for each component, by `cpack`. dpkg-shlibdeps finds the libraries that each
# needs, so they suit the distribution that builds them.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The deepwood project <nobody@deepwood.invalid>" CACHE STRING
  "The maintainer of the .deb files")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/finish.cmake)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SOURCE deepwood)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
# Each description has its own first line.
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "")

# deepwood_deb(COMPONENT PACKAGE SUMMARY [FIELD value]...)
function(deepwood_deb component package summary)
  string(TOUPPER CPACK_DEBIAN_${component} prefix)
  set(CPACK_COMPONENTS_ALL ${CPACK_COMPONENTS_ALL} ${component} PARENT_SCOPE)
  set(${prefix}_PACKAGE_NAME ${package} PARENT_SCOPE)
  set(${prefix}_DESCRIPTION "${summary}
deepwood packs a trained tree ensemble into one file, and predicts from that
file within a memory budget, exactly as the training framework would." PARENT_SCOPE)
  set(fields SECTION DEPENDS SUGGESTS CONTROL_EXTRA)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "${fields}" "")
  foreach(field ${fields})
    if(DEFINED arg_${field})
      set(${prefix}_PACKAGE_${field} "${arg_${field}}" PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

set(runtime libdeepwood${PROJECT_VERSION_MAJOR})
set(same "(= ${PROJECT_VERSION})")
list(TRANSFORM optional_parts PREPEND deepwood- OUTPUT_VARIABLE suggested)
list(JOIN suggested ", " suggested)
string(REPLACE _ - suggested "${suggested}")

set(control ${PROJECT_BINARY_DIR}/deb)
file(CONFIGURE OUTPUT ${control}/triggers CONTENT "activate-noawait ldconfig\n")
file(CONFIGURE OUTPUT ${control}/shlibs
  CONTENT "libdeepwood ${PROJECT_VERSION_MAJOR} ${runtime} (>= ${PROJECT_VERSION})\n")

deepwood_deb(program deepwood "fast predictions from tree ensembles: program and server"
  SECTION science SUGGESTS "${suggested}")
deepwood_deb(library ${runtime} "fast predictions from tree ensembles: C library"
  SUGGESTS "${suggested}" CONTROL_EXTRA "${control}/triggers;${control}/shlibs")
deepwood_deb(development libdeepwood-dev "fast predictions from tree ensembles: headers"
  SECTION libdevel DEPENDS "${runtime} ${same}, libc6-dev | libc-dev")

# A module works only with a loader of its own version.
set(loader "deepwood ${same} | ${runtime} ${same}")
if(sqlite IN_LIST optional_parts)
  string(APPEND loader " | deepwood-sqlite ${same}")
  deepwood_deb(sqlite deepwood-sqlite "SQLite extension that predicts from tree ensembles"
    SECTION database SUGGESTS "deepwood, sqlite3")
endif()

macro(deepwood_module_deb name purpose)
  if(${name} IN_LIST optional_parts)
    string(REPLACE _ - package deepwood-${name})
    deepwood_deb(${name} ${package} "deepwood module for ${purpose}" DEPENDS "${loader}" ${ARGN})
  endif()
endmacro()

deepwood_module_deb(http "models on web servers and in S3" DEPENDS "${loader}, ca-certificates")
deepwood_module_deb(repo "repositories of versioned models")
deepwood_module_deb(cuda "NVIDIA GPUs" SUGGESTS libcuda1)
deepwood_module_deb(fpga "FPGA cards, through XRT")
deepwood_module_deb(fpga_sim "a simulated FPGA")

include(CPack)
