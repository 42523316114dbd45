find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(deepwood_cli ${sources})
set_target_properties(deepwood_cli PROPERTIES OUTPUT_NAME deepwood)
deepwood_expose_folder(deepwood_cli)
target_link_libraries(deepwood_cli PRIVATE deepwood_api deepwood_repository CLI11::CLI11)
set_source_files_properties(manual_command.cpp PROPERTIES
  COMPILE_DEFINITIONS DEEPWOOD_RELEASED="${DEEPWOOD_RELEASED}")
# Parsing arguments takes no time, and CLI11 takes long to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O1)
