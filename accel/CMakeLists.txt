find_package(xsimd REQUIRED)
# Debian 12's package names xtl, which xsimd does not need and which is no library.
set_target_properties(xsimd PROPERTIES INTERFACE_LINK_LIBRARIES "")
deepwood_layer(accel FOLDERS cpu offload fpga/hdl BELOW deepwood_layout USES xsimd)
deepwood_add_kernels(deepwood_accel)

add_subdirectory(cuda)
add_subdirectory(fpga)
