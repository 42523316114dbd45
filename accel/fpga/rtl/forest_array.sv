// The engines, in groups of LANES. Words go to all of them. Leaves come back one group a beat:
// row by row, then tree by tree, then group by group.
module forest_array #(
    parameter int GROUPS = 4,
    parameter int LANES = 32,
    parameter int NODES = 2048,
    parameter int FEATURES = 1024,
    parameter int RING_WORDS = 512,
    parameter bit ULTRA = 0
) (
    input logic clk,
    input logic scoring,  // words are keys while this is high, and nodes otherwise
    input logic [$clog2(GROUPS+1)-1:0] last_group,
    input logic [$clog2(NODES)-1:0] last_tree,
    input logic [$clog2(RING_WORDS):0] row_words,

    // Never refused: the sender may be RING_WORDS ahead of the rows that are done.
    input logic word_valid,
    input logic [forest_map::WORD_BITS-1:0] word,
    output logic row_done,

    input logic beat_wanted,  // the beat comes a clock later
    output logic beat_valid,
    output logic [16*LANES-1:0] beat
);
  localparam int NODE_BITS = $clog2(NODES);
  localparam int RING_BITS = $clog2(RING_WORDS);
  localparam int GROUP_BITS = $clog2(GROUPS + 1);

  logic [RING_BITS:0] place, rows_end;
  wire [RING_BITS:0] next_place = place + 1'b1;

  always_ff @(posedge clk) begin
    if (word_valid) begin
      place <= next_place;
      if (next_place - rows_end == row_words) rows_end <= next_place;
    end
    if (!scoring) begin
      place <= '0;
      rows_end <= '0;
    end
  end

  logic [GROUP_BITS-1:0] turn;
  logic [NODE_BITS-1:0] tree;
  logic [GROUPS-1:0] taken;
  logic [GROUPS*16*LANES-1:0] beats;

  for (genvar g = 0; g < GROUPS; g++) begin : group
    // A copy of all that is broadcast, so that no one register drives the whole die.
    logic clear, word_is_node, word_is_keys;
    logic [forest_map::WORD_BITS-1:0] near_word;
    logic [RING_BITS-1:0] near_place;
    logic [RING_BITS:0] near_rows_end, near_row_words;
    logic [NODE_BITS-1:0] near_last_tree;

    (* keep *)
    always_ff @(posedge clk) begin
      clear <= !scoring || (g != 0 && GROUP_BITS'(g) > last_group);
      word_is_node <= word_valid && !scoring;
      word_is_keys <= word_valid && scoring;
      near_word <= word;
      near_place <= place[RING_BITS-1:0];
      near_rows_end <= rows_end;
      near_row_words <= row_words;
      near_last_tree <= last_tree;
    end

    logic [LANES-1:0] leaf_valid;
    assign taken[g] = &leaf_valid && turn == GROUP_BITS'(g) && beat_wanted;

    for (genvar l = 0; l < LANES; l++) begin : lane
      logic [NODE_BITS-1:0] leaf;
      assign beats[(g*LANES+l)*16+:16] = 16'(leaf);

      forest_engine #(
          .NODES(NODES),
          .FEATURES(FEATURES),
          .RING_WORDS(RING_WORDS),
          .ULTRA(ULTRA)
      ) engine (
          .clk,
          .clear,
          .id(16'(g * LANES + l)),
          .last_tree(near_last_tree),
          .row_words(near_row_words),
          .word(near_word),
          .word_is_node,
          .word_is_keys,
          .word_place(near_place),
          .rows_end(near_rows_end),
          .leaf_valid(leaf_valid[l]),
          .leaf,
          .take(taken[g])
      );
    end
  end

  always_ff @(posedge clk) begin
    beat_valid <= |taken;
    for (int g = 0; g < GROUPS; g++) begin
      if (turn == GROUP_BITS'(g)) beat <= beats[g*16*LANES+:16*LANES];
    end
    row_done <= |taken && turn == last_group && tree == last_tree;
    if (|taken) begin
      turn <= turn == last_group ? '0 : turn + 1'b1;
      if (turn == last_group) tree <= tree == last_tree ? '0 : tree + 1'b1;
    end
    if (!scoring) begin
      beat_valid <= 1'b0;
      row_done <= 1'b0;
      turn <= '0;
      tree <= '0;
    end
  end
endmodule
