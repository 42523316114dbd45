// The forest processor as a Vitis RTL kernel. A run loads nodes, scores rows, and writes a report.
module deepwood_forest #(
    parameter int GROUPS = 4,
    parameter int LANES = 32,  // engines in a group: 2, 4, 8, 16 or 32
    parameter int NODES = 2048,  // splits in an engine: a power of two, up to 32768
    parameter int FEATURES = 1024,  // keys in a row: a power of two, from 16 to 4 * RING_WORDS
    parameter int RING_WORDS = 512,  // an engine's room for rows: a power of two, from 64
    parameter int ULTRA = 0  // 1 puts the nodes in URAM
) (
    input  logic ap_clk,
    input  logic ap_rst_n,
    // verilator lint_off SYMRSVDWORD
    output logic interrupt,  // Vitis fixes the name
    // verilator lint_on SYMRSVDWORD

    input logic s_axi_control_awvalid,
    output logic s_axi_control_awready,
    input logic [11:0] s_axi_control_awaddr,
    input logic s_axi_control_wvalid,
    output logic s_axi_control_wready,
    input logic [31:0] s_axi_control_wdata,
    input logic [3:0] s_axi_control_wstrb,
    output logic s_axi_control_bvalid,
    input logic s_axi_control_bready,
    output logic [1:0] s_axi_control_bresp,
    input logic s_axi_control_arvalid,
    output logic s_axi_control_arready,
    input logic [11:0] s_axi_control_araddr,
    output logic s_axi_control_rvalid,
    input logic s_axi_control_rready,
    output logic [31:0] s_axi_control_rdata,
    output logic [1:0] s_axi_control_rresp,

    output logic m_axi_read_arvalid,
    input logic m_axi_read_arready,
    output logic [63:0] m_axi_read_araddr,
    output logic [7:0] m_axi_read_arlen,
    output logic [2:0] m_axi_read_arsize,
    output logic [1:0] m_axi_read_arburst,
    input logic m_axi_read_rvalid,
    output logic m_axi_read_rready,
    input logic [127:0] m_axi_read_rdata,
    input logic [1:0] m_axi_read_rresp,
    input logic m_axi_read_rlast,

    output logic m_axi_write_awvalid,
    input logic m_axi_write_awready,
    output logic [63:0] m_axi_write_awaddr,
    output logic [7:0] m_axi_write_awlen,
    output logic [2:0] m_axi_write_awsize,
    output logic [1:0] m_axi_write_awburst,
    output logic m_axi_write_wvalid,
    input logic m_axi_write_wready,
    output logic [16*LANES-1:0] m_axi_write_wdata,
    output logic [2*LANES-1:0] m_axi_write_wstrb,
    output logic m_axi_write_wlast,
    input logic m_axi_write_bvalid,
    output logic m_axi_write_bready,
    input logic [1:0] m_axi_write_bresp
);
  localparam int BEAT_BITS = 16 * LANES;
  localparam int REPORT_BITS = 32 * forest_map::REPORT_FIELDS;
  localparam int REPORT_BEATS = REPORT_BITS / BEAT_BITS;
  localparam int RING_BITS = $clog2(RING_WORDS) + 1;
  localparam logic [1:0] INCREMENTING = 2'b01;

  assign s_axi_control_bresp = '0;
  assign s_axi_control_rresp = '0;
  assign m_axi_read_arsize = 3'($clog2(forest_map::WORD_BITS / 8));
  assign m_axi_read_arburst = INCREMENTING;
  assign m_axi_read_rready = 1'b1;
  assign m_axi_write_awsize = 3'($clog2(BEAT_BITS / 8));
  assign m_axi_write_awburst = INCREMENTING;
  assign m_axi_write_wstrb = {2 * LANES{1'b1}};
  assign m_axi_write_bready = 1'b1;

  wire clk = ap_clk;
  logic reset;  // a register, as Vitis asks, since it reaches far
  always_ff @(posedge clk) reset <= !ap_rst_n;

  logic start, done;
  logic [8*forest_map::REG_END-1:0] arguments;

  forest_control control (
      .clk,
      .reset,
      .start,
      .done,
      .interrupt,
      .arguments,
      .awvalid(s_axi_control_awvalid),
      .awready(s_axi_control_awready),
      .awaddr(s_axi_control_awaddr),
      .wvalid(s_axi_control_wvalid),
      .wready(s_axi_control_wready),
      .wdata(s_axi_control_wdata),
      .wstrb(s_axi_control_wstrb),
      .bvalid(s_axi_control_bvalid),
      .bready(s_axi_control_bready),
      .arvalid(s_axi_control_arvalid),
      .arready(s_axi_control_arready),
      .araddr(s_axi_control_araddr),
      .rvalid(s_axi_control_rvalid),
      .rready(s_axi_control_rready),
      .rdata(s_axi_control_rdata)
  );

  wire [RING_BITS-1:0] row_words = arguments[8*forest_map::SCALAR_ROW_WORDS+:RING_BITS];

  // The phases of a run. `entered` is high in the first clock of each.
  logic loading, scoring, reporting, entered;
  logic reader_idle, writer_idle, read_error, write_error, bus_error;
  logic [63:0] cycles;
  wire waiting = !(loading || scoring || reporting);
  wire moves_on = waiting ? start : reader_idle && writer_idle;
  assign done = reporting && moves_on;

  always_ff @(posedge clk) begin
    entered <= moves_on;
    if (moves_on) {loading, scoring, reporting} <= {waiting, loading, scoring};
    if (!reporting) cycles <= waiting ? '0 : cycles + 1;
    bus_error <= !waiting && (bus_error || read_error || write_error);
    if (reset) {loading, scoring, reporting, entered} <= '0;
  end

  logic holds_nodes, holds_these;
  logic [63:0] held_tag;
  wire [63:0] tag = {
    arguments[8*forest_map::SCALAR_TAG_HIGH+:32], arguments[8*forest_map::SCALAR_TAG_LOW+:32]
  };
  wire [31:0] node_words = holds_these ? '0 : arguments[8*forest_map::SCALAR_NODE_WORDS+:32];

  always_ff @(posedge clk) begin
    holds_these <= holds_nodes && held_tag == tag;
    if (loading && moves_on) {holds_nodes, held_tag} <= {1'b1, tag};
    if (reset || bus_error) holds_nodes <= 1'b0;
  end

  logic word_valid, row_done, beat_wanted, leaves_valid;
  logic [forest_map::WORD_BITS-1:0] word;
  logic [BEAT_BITS-1:0] leaves;

  forest_reader #(
      .ROOM(RING_WORDS)
  ) reader (
      .clk,
      .reset,
      .start(entered && (loading || scoring)),
      .start_address(loading ? arguments[8*forest_map::READ_NODES+:64] :
                               arguments[8*forest_map::READ_KEYS+:64]),
      .start_words(loading ? node_words : arguments[8*forest_map::SCALAR_KEY_WORDS+:32]),
      .idle(reader_idle),
      .word_valid,
      .word,
      .error(read_error),
      .freed(loading ? RING_BITS'(word_valid) : row_done ? row_words : '0),
      .arvalid(m_axi_read_arvalid),
      .arready(m_axi_read_arready),
      .araddr(m_axi_read_araddr),
      .arlen(m_axi_read_arlen),
      .rvalid(m_axi_read_rvalid),
      .rdata(m_axi_read_rdata),
      .rresp(m_axi_read_rresp)
  );

  forest_array #(
      .GROUPS(GROUPS),
      .LANES(LANES),
      .NODES(NODES),
      .FEATURES(FEATURES),
      .RING_WORDS(RING_WORDS),
      .ULTRA(ULTRA != 0)
  ) array (
      .clk,
      .scoring,
      .last_group(arguments[8*forest_map::SCALAR_GROUPS+:$clog2(GROUPS+1)] - 1'b1),
      .last_tree(arguments[8*forest_map::SCALAR_TREES+:$clog2(NODES)] - 1'b1),
      .row_words,
      .word_valid,
      .word,
      .row_done,
      .beat_wanted,
      .beat_valid(leaves_valid),
      .beat(leaves)
  );

  logic [REPORT_BITS-1:0] report;
  logic [$clog2(REPORT_BEATS+1)-1:0] reported;
  wire report_valid = reporting && !entered && 32'(reported) != REPORT_BEATS;

  always_comb begin
    report = '0;
    report[32*forest_map::REPORT_VERSION+:32] = forest_map::VERSION;
    report[32*forest_map::REPORT_GROUPS+:32] = GROUPS;
    report[32*forest_map::REPORT_LANES+:32] = LANES;
    report[32*forest_map::REPORT_NODES+:32] = NODES;
    report[32*forest_map::REPORT_FEATURES+:32] = FEATURES;
    report[32*forest_map::REPORT_BUS_ERROR] = bus_error;
    report[32*forest_map::REPORT_CYCLES+:64] = cycles;
    report[32*forest_map::REPORT_TICKET+:32] = arguments[8*forest_map::SCALAR_TICKET+:32];
  end

  always_ff @(posedge clk) begin
    if (report_valid) reported <= reported + 1'b1;
    if (!reporting) reported <= '0;
  end

  forest_writer #(
      .WIDTH(BEAT_BITS)
  ) writer (
      .clk,
      .reset,
      .start(entered && (scoring || reporting)),
      .start_address(scoring ? arguments[8*forest_map::WRITE_LEAVES+:64] :
                               arguments[8*forest_map::WRITE_REPORT+:64]),
      .start_beats(scoring ? arguments[8*forest_map::SCALAR_LEAF_BEATS+:32] : REPORT_BEATS),
      .idle(writer_idle),
      .error(write_error),
      .beat_wanted,
      .beat_valid(leaves_valid || report_valid),
      .beat(reporting ? report[32'(reported)%REPORT_BEATS*BEAT_BITS+:BEAT_BITS] : leaves),
      .awvalid(m_axi_write_awvalid),
      .awready(m_axi_write_awready),
      .awaddr(m_axi_write_awaddr),
      .awlen(m_axi_write_awlen),
      .wvalid(m_axi_write_wvalid),
      .wready(m_axi_write_wready),
      .wdata(m_axi_write_wdata),
      .wlast(m_axi_write_wlast),
      .bvalid(m_axi_write_bvalid),
      .bresp(m_axi_write_bresp)
  );

  wire unused = &{1'b0, arguments, m_axi_read_rlast};
endmodule
