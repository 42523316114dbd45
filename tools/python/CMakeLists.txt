find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder})

set(package ${PROJECT_BINARY_DIR}/python/deepwood)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
# It sees NumPy's header differently from the others.
set_source_files_properties(native/module.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
deepwood_expose_folder(_native)
target_link_libraries(_native PRIVATE deepwood_api deepwood_repository Python::NumPy)
# Another copy of the library in the process must not stand in for this one.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

# Links make the build tree's python/ importable, and keep it current as the sources change.
file(MAKE_DIRECTORY ${package}/bin)
file(GLOB members CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/deepwood deepwood/*)
list(REMOVE_ITEM members __pycache__)
foreach(member ${members})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/deepwood/${member} ${package}/${member} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/deepwood ${package}/bin/deepwood SYMBOLIC)
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)

add_custom_target(python_package)
add_dependencies(python_package _native deepwood_cli)
if(TARGET deepwood_serve)
  add_dependencies(python_package deepwood_serve)
endif()
