// A memory with one port to write and one to read. Data follows its address by two clocks, which
// lets the tools use the output register of a BRAM or URAM.
module forest_ram #(
    parameter int WIDTH = 72,
    parameter int DEPTH = 512,
    parameter bit ULTRA = 0
) (
    input logic clk,
    input logic write,
    input logic [$clog2(DEPTH)-1:0] write_address,
    input logic [WIDTH-1:0] write_data,
    input logic [$clog2(DEPTH)-1:0] read_address,
    output logic [WIDTH-1:0] read_data
);
  logic [WIDTH-1:0] fetched;

  // No address is ever read for its value in the clock that writes it.
  if (ULTRA) begin : ultra
    (* ram_style = "ultra", no_rw_check *) logic [WIDTH-1:0] cells[DEPTH];
    always_ff @(posedge clk) begin
      if (write) cells[write_address] <= write_data;
      fetched <= cells[read_address];
    end
  end else begin : block
    (* ram_style = "block", no_rw_check *) logic [WIDTH-1:0] cells[DEPTH];
    always_ff @(posedge clk) begin
      if (write) cells[write_address] <= write_data;
      fetched <= cells[read_address];
    end
  end

  always_ff @(posedge clk) read_data <= fetched;
endmodule
