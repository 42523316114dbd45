pkg_check_modules(curl IMPORTED_TARGET libcurl>=7.85)
if(NOT curl_FOUND)
  return()
endif()
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
deepwood_module(http ${sources} USES deepwood_io PkgConfig::curl PkgConfig::xxhash)
