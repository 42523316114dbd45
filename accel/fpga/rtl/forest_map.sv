// All that the kernel and its host must agree on. The build turns each localparam into a C++
// constant, and vitis/kernel_xml.tcl makes the kernel's arguments from them, so keep one a line.
package forest_map;
  // Changes whenever anything else here does.
  localparam int VERSION = 'h64770001;

  // The registers that Vitis prescribes, as byte offsets.
  localparam int REG_CONTROL = 'h00;
  localparam int REG_INTERRUPTS_ON = 'h04;
  localparam int REG_INTERRUPT_ENABLE = 'h08;
  localparam int REG_INTERRUPT_STATUS = 'h0c;
  // The bits of REG_CONTROL.
  localparam int CONTROL_START = 0;
  localparam int CONTROL_DONE = 1;
  localparam int CONTROL_IDLE = 2;
  localparam int CONTROL_READY = 3;

  // The arguments. READ_ and WRITE_ are 64-bit addresses on that master, and multiples of 4096.
  localparam int READ_NODES = 'h10;
  localparam int READ_KEYS = 'h18;
  localparam int WRITE_LEAVES = 'h20;
  localparam int WRITE_REPORT = 'h28;
  localparam int SCALAR_NODE_WORDS = 'h30;
  localparam int SCALAR_KEY_WORDS = 'h34;  // of all rows
  localparam int SCALAR_LEAF_BEATS = 'h38;  // rows * trees * groups
  localparam int SCALAR_ROW_WORDS = 'h3c;
  localparam int SCALAR_TREES = 'h40;  // in each engine; tree t has its root in node t
  localparam int SCALAR_GROUPS = 'h44;  // how many take part
  localparam int SCALAR_TICKET = 'h48;  // comes back in the report
  // A name for the nodes, unique among all hosts. Nodes that the engines hold are not read again.
  localparam int SCALAR_TAG_LOW = 'h4c;
  localparam int SCALAR_TAG_HIGH = 'h50;
  localparam int REG_END = 'h54;

  // The kernel reads words. A word holds one node, or some keys of one row.
  localparam int WORD_BITS = 128;
  localparam int KEY_BITS = 16;
  localparam int MISSING_KEY = 'hffff;

  // Where a node's fields start. The operand has 32 bits, a flag one, and the others 16.
  localparam int NODE_OPERAND = 0;
  localparam int NODE_LEFT = 32;
  localparam int NODE_RIGHT = 48;
  localparam int NODE_FEATURE = 64;
  localparam int NODE_IS_MASK = 80;  // right if bit key % 32 of the operand is set, else if above it
  localparam int NODE_MISSING_LEFT = 81;
  localparam int NODE_ADDRESS = 96;
  localparam int NODE_ENGINE = 112;
  // A child with this bit is a leaf's number, and without it a node's address.
  localparam int CHILD_IS_LEAF = 15;

  // Every run ends by writing these 32-bit fields. The first five are the same each time.
  localparam int REPORT_VERSION = 0;
  localparam int REPORT_GROUPS = 1;
  localparam int REPORT_LANES = 2;
  localparam int REPORT_NODES = 3;
  localparam int REPORT_FEATURES = 4;
  localparam int REPORT_BUS_ERROR = 5;
  localparam int REPORT_CYCLES = 8;  // two fields: from the start until the last leaf is stored
  localparam int REPORT_TICKET = 15;
  localparam int REPORT_FIELDS = 16;
endpackage
