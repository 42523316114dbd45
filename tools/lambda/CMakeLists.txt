if(NOT TARGET deepwood_service)
  return()
endif()
find_package(Boost CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(bootstrap ${sources})
deepwood_expose_folder(bootstrap)
target_link_libraries(bootstrap PRIVATE deepwood_service Boost::headers)
# It spends its time in system calls, and Beast takes long to optimise.
set_source_files_properties(runtime_api.cpp PROPERTIES COMPILE_OPTIONS -Og)

# What build_zip needs.
add_custom_target(lambda_function)
add_dependencies(lambda_function bootstrap)
if(TARGET deepwood_http)
  add_dependencies(lambda_function deepwood_http)
endif()
