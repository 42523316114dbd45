# Lets `target`, and whatever links it, include the current folder by its path from the root. The
# root itself is on no include path, so an include that goes against the layers does not compile.
function(deepwood_expose_folder target)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(root ${PROJECT_BINARY_DIR}/layers/${target})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${root})
endfunction()

# deepwood_layer(NAME [FOLDERS sub...] [BELOW target...] [USES library...])
# The static library deepwood_NAME, from the sources in the current folder and in FOLDERS.
function(deepwood_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;BELOW;USES")
  list(TRANSFORM arg_FOLDERS APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${arg_FOLDERS})
  add_library(deepwood_${name} STATIC ${sources})
  deepwood_expose_folder(deepwood_${name})
  target_link_libraries(deepwood_${name} PUBLIC ${arg_BELOW} PRIVATE ${arg_USES})
endfunction()

# What the program and the library may load at run time.
add_custom_target(modules ALL)

# deepwood_module(NAME source... [USES target...]): libdeepwood_NAME.so; see io/base/module.h.
function(deepwood_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES")
  add_library(deepwood_${name} MODULE ${arg_UNPARSED_ARGUMENTS})
  deepwood_expose_folder(deepwood_${name})
  target_link_libraries(deepwood_${name} PRIVATE deepwood_base ${arg_USES})
  target_link_options(deepwood_${name} PRIVATE LINKER:--exclude-libs,ALL)
  add_dependencies(modules deepwood_${name})
  set_property(GLOBAL APPEND PROPERTY DEEPWOOD_MODULES ${name})
endfunction()
