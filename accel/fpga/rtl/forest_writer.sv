// Writes consecutive beats over AXI4. A burst begins only once all of it is in the queue, so it
// never holds the data channel up. Bursts are aligned to their size, and so stay within 4 KiB.
module forest_writer #(
    parameter int WIDTH = 512,
    parameter int BURST = 16
) (
    input logic clk,
    input logic reset,
    input logic start,
    input logic [63:0] start_address,
    input logic [31:0] start_beats,
    output logic idle,  // every burst has had its response
    output logic error,

    output logic beat_wanted,  // there is room for one in this clock and one in the next
    input logic beat_valid,
    input logic [WIDTH-1:0] beat,

    output logic awvalid,
    input logic awready,
    output logic [63:0] awaddr,
    output logic [7:0] awlen,
    output logic wvalid,
    input logic wready,
    output logic [WIDTH-1:0] wdata,
    output logic wlast,
    input logic bvalid,
    input logic [1:0] bresp
);
  localparam int DEPTH = 4 * BURST;
  localparam int BITS = $clog2(DEPTH);
  localparam int BURST_BITS = $clog2(BURST);
  localparam int BURST_BYTES = BURST * WIDTH / 8;

  // From `head` to `promised` are the beats of bursts that have begun.
  (* ram_style = "distributed" *) logic [WIDTH-1:0] queue[DEPTH];
  logic [BITS:0] head, promised, tail;
  logic [31:0] to_promise, to_send, unanswered;

  wire [BITS:0] length = (BITS + 1)'(to_promise < BURST ? to_promise : BURST);
  wire [BITS:0] waiting = tail - promised;
  wire [BITS:0] held = tail - head;
  wire begins = !awvalid && to_promise != 0 && waiting >= length;
  wire sends = head != promised && (wready || !wvalid);

  assign beat_wanted = held < (BITS + 1)'(DEPTH - 1);
  assign idle = to_promise == 0 && unanswered == 0 && !start;

  always_ff @(posedge clk) begin
    if (beat_valid) queue[tail[BITS-1:0]] <= beat;
    if (sends) wdata <= queue[head[BITS-1:0]];
  end

  always_ff @(posedge clk) begin
    error <= bvalid && bresp != 2'b00;
    unanswered <= unanswered + 32'(begins) - 32'(bvalid);
    wvalid <= sends || (wvalid && !wready);
    if (beat_valid) tail <= tail + 1'b1;
    if (begins) begin
      awvalid <= 1'b1;
      awlen <= 8'(length) - 1'b1;
      promised <= promised + length;
      to_promise <= to_promise - 32'(length);
    end
    if (awvalid && awready) begin
      awvalid <= 1'b0;
      awaddr  <= awaddr + 64'(BURST_BYTES);
    end
    if (sends) begin
      wlast <= &head[BURST_BITS-1:0] || to_send == 1;
      head <= head + 1'b1;
      to_send <= to_send - 1;
    end
    if (start || reset) begin
      awaddr <= start_address;
      to_promise <= reset ? '0 : start_beats;
      to_send <= start_beats;
      unanswered <= '0;
      head <= '0;
      promised <= '0;
      tail <= '0;
      awvalid <= 1'b0;
      wvalid <= 1'b0;
    end
  end
endmodule
