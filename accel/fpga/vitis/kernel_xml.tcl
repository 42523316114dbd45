# The kernel's description for Vitis and XRT, from the register map. It needs only Tcl.

set rtl_folder [file normalize [file join [file dirname [info script]] .. rtl]]

proc read_rtl {name} {
  set channel [open [file join $::rtl_folder $name]]
  set text [read $channel]
  close $channel
  return $text
}

# The top module's parameters as a dict: its defaults, but for `settings`, such as {GROUPS=2}.
proc kernel_parameters {settings} {
  set parameters {}
  set pattern {\mparameter int (\w+) = (\d+)}
  foreach {- name value} [regexp -all -inline $pattern [read_rtl deepwood_forest.sv]] {
    dict set parameters $name $value
  }
  foreach setting $settings {
    if {![regexp {^(\w+)=(\d+)$} $setting - name value] || ![dict exists $parameters $name]} {
      error "\"$setting\" is not NAME=NUMBER, with one of: [dict keys $parameters]"
    }
    dict set parameters $name $value
  }
  return $parameters
}

proc element {name args} {
  set attributes [lmap {key value} $args {format {%s="%s"} $key $value}]
  return "<$name [join $attributes]/>"
}

proc kernel_xml {parameters} {
  set map [read_rtl forest_map.sv]
  regexp {WORD_BITS = (\d+)} $map - word_bits
  set anywhere 0xFFFFFFFFFFFFFFFF
  set ports {}
  foreach {name mode range width} [list \
      s_axi_control slave 0x1000 32 \
      m_axi_read master $anywhere $word_bits \
      m_axi_write master $anywhere [expr {16 * [dict get $parameters LANES]}]] {
    lappend ports [element port name $name mode $mode range $range dataWidth $width \
        portType addressable base 0x0]
  }

  set kinds {
    READ {m_axi_read 1 void* 0x8}
    WRITE {m_axi_write 1 void* 0x8}
    SCALAR {s_axi_control 0 uint 0x4}
  }
  set arguments {}
  set pattern {localparam int (READ|WRITE|SCALAR)_(\w+) = 'h(\w+);}
  foreach {- kind name offset} [regexp -all -inline $pattern $map] {
    lassign [dict get $kinds $kind] port qualifier type size
    lappend arguments [element arg name [string tolower $name] addressQualifier $qualifier \
        id [llength $arguments] port $port size $size offset 0x$offset type $type \
        hostOffset 0x0 hostSize $size]
  }

  return [subst {<?xml version="1.0" encoding="UTF-8"?>
<root versionMajor="1" versionMinor="6">
  <kernel name="deepwood_forest" language="ip_c" vlnv="deepwood:kernel:deepwood_forest:1.0"
          attributes="" preferredWorkGroupSizeMultiple="0" workGroupSize="1" interrupt="true"
          hwControlProtocol="ap_ctrl_hs">
    <ports>
      [join $ports "\n      "]
    </ports>
    <args>
      [join $arguments "\n      "]
    </args>
  </kernel>
</root>}]
}
