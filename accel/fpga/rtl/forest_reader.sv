// Reads consecutive words over AXI4. It asks only for what there is room for, so it never holds the
// data channel up. Bursts are aligned to their size, and so stay within a 4 KiB page.
module forest_reader #(
    parameter int ROOM  = 512,
    parameter int BURST = 32
) (
    input logic clk,
    input logic reset,
    input logic start,
    input logic [63:0] start_address,
    input logic [31:0] start_words,
    output logic idle,

    output logic word_valid,
    output logic [forest_map::WORD_BITS-1:0] word,
    output logic error,
    input logic [$clog2(ROOM):0] freed,  // words whose room came back in this clock

    output logic arvalid,
    input logic arready,
    output logic [63:0] araddr,
    output logic [7:0] arlen,
    input logic rvalid,
    input logic [forest_map::WORD_BITS-1:0] rdata,
    input logic [1:0] rresp
);
  localparam int ROOM_BITS = $clog2(ROOM) + 1;
  localparam int BURST_BYTES = BURST * forest_map::WORD_BITS / 8;

  logic [31:0] to_ask, to_come;
  logic [ROOM_BITS-1:0] room;

  wire asks = !arvalid && to_ask != 0 && room >= ROOM_BITS'(BURST);
  wire [ROOM_BITS-1:0] length = ROOM_BITS'(to_ask < BURST ? to_ask : BURST);

  assign idle = to_come == 0 && !word_valid && !start;

  always_ff @(posedge clk) begin
    word_valid <= rvalid;
    word <= rdata;
    error <= rvalid && rresp != 2'b00;
    if (rvalid) to_come <= to_come - 1;
    room <= room + freed - (asks ? length : '0);
    if (asks) begin
      arvalid <= 1'b1;
      arlen   <= 8'(length - 1'b1);
      to_ask  <= to_ask - 32'(length);
    end
    if (arvalid && arready) begin
      arvalid <= 1'b0;
      araddr  <= araddr + 64'(BURST_BYTES);
    end
    if (start) begin
      araddr <= start_address;
      to_ask <= start_words;
      to_come <= start_words;
      room <= ROOM_BITS'(ROOM);
    end
    if (reset) begin
      arvalid <= 1'b0;
      word_valid <= 1'b0;
      to_ask <= '0;
      to_come <= '0;
    end
  end
endmodule
