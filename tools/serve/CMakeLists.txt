# The program knows the server only by options.h, and loads the rest as a module.
deepwood_expose_folder(deepwood_cli)

find_package(Boost 1.81 CONFIG QUIET)
if(NOT Boost_FOUND)
  message(STATUS "No Boost, so no server and no Lambda function")
  return()
endif()
find_package(ZLIB REQUIRED)

deepwood_layer(service BELOW deepwood_repository USES Boost::headers ZLIB::ZLIB)
target_include_directories(deepwood_service SYSTEM PRIVATE ${RAPIDJSON_HEADERS})

file(GLOB sources CONFIGURE_DEPENDS server/*.cpp)
deepwood_module(serve ${sources} USES deepwood_service Boost::headers)
# As one unit, Beast and Asio are compiled once.
set_target_properties(deepwood_serve PROPERTIES UNITY_BUILD ON)
