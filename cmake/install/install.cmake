# What `cmake --install` installs, by component; docs/install.md lists them. Nothing installed names
# the prefix, so it can be chosen late, or moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# All that the default components need.
add_custom_target(installable)
add_dependencies(installable deepwood_cli deepwood_shared modules)

# ---- The program ----

install(TARGETS deepwood_cli COMPONENT program)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC COMPONENT program)
install(DIRECTORY docs TYPE DOC COMPONENT program)

# Installs, as `file` under share/, what the program prints for these arguments.
function(deepwood_install_printed file)
  set(made ${PROJECT_BINARY_DIR}/share/${file})
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/${folder})
  add_custom_command(OUTPUT ${made} COMMAND deepwood_cli ${ARGN} > ${made} DEPENDS deepwood_cli)
  target_sources(printed PRIVATE ${made})
  install(FILES ${made} DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/${folder} COMPONENT program)
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_target(printed ALL)
  add_dependencies(installable printed)
  deepwood_install_printed(man/man1/deepwood.1 manual)
  deepwood_install_printed(bash-completion/completions/deepwood completion bash)
  deepwood_install_printed(zsh/site-functions/_deepwood completion zsh)
  deepwood_install_printed(fish/vendor_completions.d/deepwood.fish completion fish)
endif()

# ---- The library ----

install(TARGETS deepwood_shared EXPORT deepwood-targets
  LIBRARY COMPONENT library NAMELINK_COMPONENT development
  PUBLIC_HEADER COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/deepwood)
write_basic_package_version_file(deepwood-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT deepwood-targets NAMESPACE deepwood:: DESTINATION ${config_folder}
  COMPONENT development)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/deepwood-config.cmake
  ${PROJECT_BINARY_DIR}/deepwood-config-version.cmake
  DESTINATION ${config_folder} COMPONENT development)

file(RELATIVE_PATH headers_from_pc
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/deepwood.pc.in deepwood.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/deepwood.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
  COMPONENT development)

# ---- The modules, and the wheels ----

file(RELATIVE_PATH modules_from_program
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/deepwood)
set_source_files_properties(io/base/module.cpp DIRECTORY io/base PROPERTIES
  COMPILE_DEFINITIONS DEEPWOOD_MODULES_FROM_PROGRAM="${modules_from_program}")

if(TARGET _native)
  install(TARGETS _native DESTINATION deepwood COMPONENT python EXCLUDE_FROM_ALL)
  install(TARGETS deepwood_cli DESTINATION deepwood/bin COMPONENT python EXCLUDE_FROM_ALL)
endif()

get_property(optional_parts GLOBAL PROPERTY DEEPWOOD_MODULES)
foreach(name ${optional_parts})
  set(folder ${CMAKE_INSTALL_LIBDIR}/deepwood)
  set(component ${name})
  set(wheel python_modules)
  if(name STREQUAL serve)
    # It needs no outside library, and only the program loads it.
    set(component program)
    set(wheel python)
  elseif(name STREQUAL sqlite)
    # SQLite loads it, through the system's search path.
    set(folder ${CMAKE_INSTALL_LIBDIR})
  endif()
  install(TARGETS deepwood_${name} DESTINATION ${folder} COMPONENT ${component})
  install(TARGETS deepwood_${name} DESTINATION deepwood/lib COMPONENT ${wheel} EXCLUDE_FROM_ALL)
endforeach()
list(REMOVE_ITEM optional_parts serve)
