// Takes an engine's leaves as its walks end, and gives them back in the order in which they began.
module forest_reorder #(
    parameter int SLOTS = 64,
    parameter int WIDTH = 11
) (
    input logic clk,
    input logic clear,

    // A walk claims a slot when it begins.
    output logic has_room,
    output logic [$clog2(SLOTS)-1:0] free_slot,
    input logic claim,

    input logic put,
    input logic [$clog2(SLOTS)-1:0] put_slot,
    input logic [WIDTH-1:0] put_leaf,

    output logic leaf_valid,
    output logic [WIDTH-1:0] leaf,
    input logic take
);
  localparam int BITS = $clog2(SLOTS);

  (* ram_style = "distributed" *) logic [WIDTH-1:0] leaves[SLOTS];
  logic [SLOTS-1:0] filled;
  logic [BITS:0] head, tail;  // the top bit counts laps

  wire [BITS-1:0] oldest = head[BITS-1:0];
  wire advance = filled[oldest] && (take || !leaf_valid);

  assign free_slot = tail[BITS-1:0];
  assign has_room  = (head ^ tail) != (BITS + 1)'(SLOTS);

  always_ff @(posedge clk) begin
    if (put) leaves[put_slot] <= put_leaf;
    if (advance) leaf <= leaves[oldest];
  end

  always_ff @(posedge clk) begin
    filled <= filled & ~(SLOTS'(advance) << oldest) | SLOTS'(put) << put_slot;
    if (claim) tail <= tail + 1'b1;
    if (advance) head <= head + 1'b1;
    leaf_valid <= advance || (leaf_valid && !take);
    if (clear) begin
      filled <= '0;
      head <= '0;
      tail <= '0;
      leaf_valid <= 1'b0;
    end
  end
endmodule
