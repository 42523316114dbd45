# The SQLite extension. It calls the SQLite that loads it, so it needs only a header.
find_path(SQLITE_HEADERS sqlite3ext.h)
if(NOT SQLITE_HEADERS)
  message(STATUS "No sqlite3ext.h, so no SQLite extension")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
deepwood_module(sqlite ${sources} USES deepwood_api)
target_include_directories(deepwood_sqlite SYSTEM PRIVATE ${SQLITE_HEADERS})
# SQLite unloads an extension with its connection, but the library has left handlers for `fork`.
target_link_options(deepwood_sqlite PRIVATE LINKER:-z,nodelete)
