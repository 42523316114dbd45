// The AXI4-Lite registers, with the handshake that Vitis calls ap_ctrl_hs.
module forest_control (
    input logic clk,
    input logic reset,
    output logic start,  // high from the host's write until `done`
    input logic done,
    output logic interrupt,
    output logic [8*forest_map::REG_END-1:0] arguments,  // each at its own offset

    input logic awvalid,
    output logic awready,
    input logic [11:0] awaddr,
    input logic wvalid,
    output logic wready,
    input logic [31:0] wdata,
    input logic [3:0] wstrb,
    output logic bvalid,
    input logic bready,
    input logic arvalid,
    output logic arready,
    input logic [11:0] araddr,
    output logic rvalid,
    input logic rready,
    output logic [31:0] rdata
);
  localparam int FIRST_ARGUMENT = forest_map::READ_NODES;

  logic finished, interrupts_on;
  logic [1:0] enabled, raised;  // done, then ready
  logic [8*forest_map::REG_END-1:8*FIRST_ARGUMENT] stored;

  assign arguments = {stored, {8 * FIRST_ARGUMENT{1'b0}}};
  assign interrupt = interrupts_on && raised != 0;

  // A write is taken once both its address and its data are on offer.
  wire writes = awready;
  wire reads = arvalid && arready;
  wire [31:0] write_at = {20'b0, awaddr[11:2], 2'b0};
  wire [31:0] read_at = {20'b0, araddr[11:2], 2'b0};
  assign wready  = awready;
  assign arready = !rvalid;

  always_ff @(posedge clk) begin
    for (int at = FIRST_ARGUMENT; at < forest_map::REG_END; at++) begin
      if (writes && write_at == at / 4 * 4 && wstrb[at%4]) stored[8*at+:8] <= wdata[8*(at%4)+:8];
    end
  end

  always_ff @(posedge clk) begin
    if (reads) begin
      rdata <= '0;
      for (int at = FIRST_ARGUMENT; at < forest_map::REG_END; at += 4) begin
        if (read_at == at) rdata <= stored[8*at+:32];
      end
      if (read_at == forest_map::REG_CONTROL) begin
        rdata[forest_map::CONTROL_START] <= start;
        rdata[forest_map::CONTROL_DONE]  <= finished;
        rdata[forest_map::CONTROL_IDLE]  <= !start;
        rdata[forest_map::CONTROL_READY] <= finished;
      end
      if (read_at == forest_map::REG_INTERRUPTS_ON) rdata[0] <= interrupts_on;
      if (read_at == forest_map::REG_INTERRUPT_ENABLE) rdata[1:0] <= enabled;
      if (read_at == forest_map::REG_INTERRUPT_STATUS) rdata[1:0] <= raised;
    end
  end

  always_ff @(posedge clk) begin
    awready <= awvalid && wvalid && !awready && !bvalid;
    bvalid  <= writes || (bvalid && !bready);
    rvalid  <= reads || (rvalid && !rready);
    if (reads && read_at == forest_map::REG_CONTROL) finished <= 1'b0;
    if (writes && wstrb[0]) begin
      if (write_at == forest_map::REG_CONTROL && wdata[forest_map::CONTROL_START]) start <= 1'b1;
      if (write_at == forest_map::REG_INTERRUPTS_ON) interrupts_on <= wdata[0];
      if (write_at == forest_map::REG_INTERRUPT_ENABLE) enabled <= wdata[1:0];
      if (write_at == forest_map::REG_INTERRUPT_STATUS) raised <= raised ^ wdata[1:0];
    end
    if (done) begin
      start <= 1'b0;
      finished <= 1'b1;
      raised <= raised | enabled;
    end
    if (reset) begin
      {awready, bvalid, rvalid, start, finished, interrupts_on, enabled, raised} <= '0;
    end
  end

  wire unused = &{1'b0, awaddr[1:0], araddr[1:0]};
endmodule
