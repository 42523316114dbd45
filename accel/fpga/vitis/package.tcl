# Packages the RTL as deepwood_forest.xo, in the current folder.
#
#   vivado -mode batch -source package.tcl -tclargs PART [NAME=NUMBER...]

source [file join [file dirname [info script]] kernel_xml.tcl]

set parameters [kernel_parameters [lassign $argv part]]
set channel [open kernel.xml w]
puts $channel [kernel_xml $parameters]
close $channel

create_project -force -part $part forest project
add_files -norecurse [glob -directory $rtl_folder *.sv]
set_property top deepwood_forest [current_fileset]
update_compile_order -fileset sources_1
ipx::package_project -root_dir ip -vendor deepwood -library kernel -taxonomy /KernelIP \
    -import_files -set_current true

set core [ipx::current_core]
dict for {name value} $parameters {
  set_property value $value [ipx::get_user_parameters $name -of_objects $core]
  set_property value $value [ipx::get_hdl_parameters $name -of_objects $core]
}
foreach port {s_axi_control m_axi_read m_axi_write} {
  ipx::associate_bus_interfaces -busif $port -clock ap_clk $core
}
ipx::associate_bus_interfaces -clock ap_clk -reset ap_rst_n $core
set_property sdx_kernel true $core
set_property sdx_kernel_type rtl $core
set_property ipi_drc {ignore_freq_hz true} $core
ipx::create_xgui_files $core
ipx::update_checksums $core
ipx::save_core $core
close_project

package_xo -force -xo_path deepwood_forest.xo -kernel_name deepwood_forest -ip_directory ip \
    -kernel_xml kernel.xml
