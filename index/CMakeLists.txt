find_package(xsimd REQUIRED)
# Debian 12's package names xtl, which xsimd does not need and which is no library.
set_target_properties(xsimd PROPERTIES INTERFACE_LINK_LIBRARIES "")
find_package(Boost 1.81 CONFIG REQUIRED)
deepwood_layer(index BELOW deepwood_base USES xsimd Boost::headers)
