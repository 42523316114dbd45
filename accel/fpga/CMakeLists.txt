# The forest processor's modules. Each is built only if its library is installed.
set(wanted ON)
if(DEEPWOOD_SANITIZE OR CMAKE_CROSSCOMPILING)
  set(wanted OFF)
endif()
option(DEEPWOOD_FPGA "Build the FPGA modules, where Verilator or XRT is installed" ${wanted})
set(DEEPWOOD_FPGA_SIM "GROUPS=2;LANES=4" CACHE STRING "Parameters of the simulated kernel")
if(NOT DEEPWOOD_FPGA)
  return()
endif()

find_program(VERILATOR verilator)
find_path(XRT_INCLUDE xrt/xrt_kernel.h HINTS ENV XILINX_XRT PATH_SUFFIXES include xrt)
find_library(XRT_LIBRARY xrt_coreutil HINTS ENV XILINX_XRT PATH_SUFFIXES lib)
find_path(UUID_INCLUDE uuid/uuid.h)
if(XRT_INCLUDE AND XRT_LIBRARY AND UUID_INCLUDE)
  add_library(xrt INTERFACE)
  target_include_directories(xrt SYSTEM INTERFACE ${XRT_INCLUDE})
  target_link_libraries(xrt INTERFACE ${XRT_LIBRARY} uuid)
elseif(NOT VERILATOR)
  return()
endif()

set(map ${CMAKE_CURRENT_SOURCE_DIR}/rtl/forest_map.sv)
file(GLOB rtl CONFIGURE_DEPENDS rtl/*.sv)
list(REMOVE_ITEM rtl ${map})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${map} ${rtl})

file(READ ${map} constants)
string(REPLACE "package forest_map;" "namespace deepwood::fpga::map {" constants "${constants}")
string(REPLACE "endpackage" "}" constants "${constants}")
string(REPLACE "localparam int" "inline constexpr unsigned" constants "${constants}")
string(REPLACE "= 'h" "= 0x" constants "${constants}")
file(CONFIGURE OUTPUT map/forest_map.h CONTENT "#pragma once\n${constants}" @ONLY)

deepwood_layer(fpga_host FOLDERS host BELOW deepwood_accel)
target_include_directories(deepwood_fpga_host SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/map)

if(TARGET xrt)
  deepwood_module(fpga xrt/module.cpp USES deepwood_fpga_host xrt)
endif()

if(VERILATOR)
  # Now, not at build time, so that linters find the model's header.
  set(model ${CMAKE_CURRENT_BINARY_DIR}/model)
  if(NOT "${DEEPWOOD_FPGA_SIM}" STREQUAL "${verilated_parameters}")
    file(REMOVE_RECURSE ${model})
    set(verilated_parameters "${DEEPWOOD_FPGA_SIM}" CACHE INTERNAL "")
  endif()
  list(TRANSFORM DEEPWOOD_FPGA_SIM PREPEND -G OUTPUT_VARIABLE parameters)
  execute_process(
    COMMAND ${VERILATOR} --cc --prefix Vforest --Mdir ${model} --top-module deepwood_forest
            -Wno-fatal --output-split 0 ${parameters} ${map} ${rtl}
    COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${VERILATOR} --getenv VERILATOR_ROOT
    OUTPUT_VARIABLE root OUTPUT_STRIP_TRAILING_WHITESPACE)

  # Few translation units, since most of each is Verilator's headers.
  file(GLOB fast ${model}/*.cpp)
  set(slow ${fast})
  list(FILTER fast EXCLUDE REGEX "__Slow|__Syms")
  list(REMOVE_ITEM slow ${fast})
  list(APPEND slow ${root}/include/verilated.cpp ${root}/include/verilated_threads.cpp)
  foreach(part fast slow)
    list(TRANSFORM ${part} REPLACE ".+" "#include \"\\0\"\n")
    string(JOIN "" includes ${${part}})
    file(CONFIGURE OUTPUT ${part}.cpp CONTENT "${includes}")
  endforeach()
  set(made ${CMAKE_CURRENT_BINARY_DIR})
  set_source_files_properties(${made}/fast.cpp PROPERTIES COMPILE_OPTIONS "-w;-O1")
  set_source_files_properties(${made}/slow.cpp PROPERTIES COMPILE_OPTIONS "-w;-O0")

  add_library(deepwood_fpga_board STATIC
    sim/board.cpp sim/simulated_transport.cpp ${made}/fast.cpp ${made}/slow.cpp)
  target_include_directories(deepwood_fpga_board SYSTEM PRIVATE ${model} ${root}/include)
  target_link_libraries(deepwood_fpga_board PUBLIC deepwood_fpga_host Threads::Threads)
  deepwood_module(fpga_sim sim/module.cpp USES deepwood_fpga_board)
endif()
