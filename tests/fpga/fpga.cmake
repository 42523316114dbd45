if(TARGET deepwood_fpga_board)
  deepwood_test(fpga deepwood_fpga_board random_model)
endif()

# A card for Debian's XRT, which test_fpga_xrt.py preloads.
if(TARGET deepwood_fpga_board AND TARGET xrt)
  add_library(fpga_card MODULE fpga/card/card.cpp)
  target_link_libraries(fpga_card PRIVATE deepwood_fpga_board xrt)
  target_compile_options(fpga_card PRIVATE -O0)
endif()
