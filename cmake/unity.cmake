# With CMAKE_UNITY_BUILD, a target's sources in one folder compile as one unit, so that the headers
# are parsed once. A source with options of its own, as each instruction set has, stays apart.
function(deepwood_unite_folders directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    set_target_properties(${target} PROPERTIES
      UNITY_BUILD_MODE GROUP
      UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
    foreach(source ${sources})
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory} NORMALIZE)
      cmake_path(IS_PREFIX PROJECT_SOURCE_DIR ${source} in_project)
      cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${source} generated)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${folder} group)
      if(in_project AND NOT generated AND NOT source MATCHES /site-packages/)
        set_source_files_properties(${source} DIRECTORY ${directory} PROPERTIES UNITY_GROUP ${group})
      endif()
    endforeach()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child ${children})
    deepwood_unite_folders(${child})
  endforeach()
endfunction()

if(CMAKE_UNITY_BUILD)
  # GCC takes an included source for a header, whose private types two units could disagree on.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  cmake_language(DEFER CALL deepwood_unite_folders ${PROJECT_SOURCE_DIR})
endif()
