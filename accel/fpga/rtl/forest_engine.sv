// Walks each row through each of its trees, and gives the leaves in that order.
//
// A step takes six clocks, so six walks go round the pipeline together. A node names its leaves
// itself, and a new walk takes the place of one that ends, so that every clock can finish a step.
//
//   stage 0     1     2     3     4          5
//   read the node     read the key word      compare, and choose a child
//                                 pick the key
module forest_engine #(
    parameter int NODES = 2048,
    parameter int FEATURES = 1024,
    parameter int RING_WORDS = 512,
    parameter bit ULTRA = 0
) (
    input logic clk,
    input logic clear,  // forgets the rows and walks, but not the nodes
    input logic [15:0] id,  // not a parameter, so that the tools see one module
    input logic [$clog2(NODES)-1:0] last_tree,
    input logic [$clog2(RING_WORDS):0] row_words,

    // What all engines hear. Places in the ring of rows have a top bit that counts laps.
    input logic [forest_map::WORD_BITS-1:0] word,
    input logic word_is_node,
    input logic word_is_keys,
    input logic [$clog2(RING_WORDS)-1:0] word_place,
    input logic [$clog2(RING_WORDS):0] rows_end,  // of those that have arrived whole

    output logic leaf_valid,
    output logic [$clog2(NODES)-1:0] leaf,
    input logic take
);
  localparam int STAGES = 6;
  localparam int SLOTS = 64;
  localparam int KEY_BITS = forest_map::KEY_BITS;
  localparam int NODE_BITS = $clog2(NODES);
  localparam int RING_BITS = $clog2(RING_WORDS);
  localparam int SLOT_BITS = $clog2(SLOTS);
  localparam int FEATURE_BITS = $clog2(FEATURES);
  localparam int PICK_BITS = $clog2(forest_map::WORD_BITS / KEY_BITS);

  typedef struct packed {
    logic is_leaf;
    logic [NODE_BITS-1:0] number;
  } child_t;

  typedef struct packed {
    logic [31:0] operand;
    logic [NODE_BITS:0] left, right;
    logic is_mask, missing_left;
  } test_t;

  localparam int TEST_BITS = 32 + 2 * (NODE_BITS + 1) + 2;

  // A walk is the place of its row, and the slot for its leaf. Stage s has element s of each.
  logic [STAGES-1:0] busy;
  logic [STAGES*RING_BITS-1:0] rows;
  logic [STAGES*SLOT_BITS-1:0] slots;

  // Stages 0 and 1.
  logic [NODE_BITS-1:0] address;
  logic [FEATURE_BITS-1:0] feature;
  test_t loaded, test2, test3, test4, test5;

  assign loaded.operand = word[forest_map::NODE_OPERAND+:32];
  assign loaded.left = {
    word[forest_map::NODE_LEFT+forest_map::CHILD_IS_LEAF], word[forest_map::NODE_LEFT+:NODE_BITS]
  };
  assign loaded.right = {
    word[forest_map::NODE_RIGHT+forest_map::CHILD_IS_LEAF], word[forest_map::NODE_RIGHT+:NODE_BITS]
  };
  assign loaded.is_mask = word[forest_map::NODE_IS_MASK];
  assign loaded.missing_left = word[forest_map::NODE_MISSING_LEFT];

  forest_ram #(
      .WIDTH(FEATURE_BITS + TEST_BITS),
      .DEPTH(NODES),
      .ULTRA(ULTRA)
  ) nodes (
      .clk,
      .write(word_is_node && word[forest_map::NODE_ENGINE+:16] == id),
      .write_address(word[forest_map::NODE_ADDRESS+:NODE_BITS]),
      .write_data({word[forest_map::NODE_FEATURE+:FEATURE_BITS], loaded}),
      .read_address(address),
      .read_data({feature, test2})
  );

  // Stages 2 to 4.
  logic [forest_map::WORD_BITS-1:0] keys;
  logic [PICK_BITS-1:0] pick3, pick4;
  logic [KEY_BITS-1:0] key;

  forest_ram #(
      .WIDTH(forest_map::WORD_BITS),
      .DEPTH(RING_WORDS)
  ) ring (
      .clk,
      .write(word_is_keys),
      .write_address(word_place),
      .write_data(word),
      .read_address(rows[2*RING_BITS+:RING_BITS] + RING_BITS'(feature[FEATURE_BITS-1:PICK_BITS])),
      .read_data(keys)
  );

  always_ff @(posedge clk) begin
    test3 <= test2;
    test4 <= test3;
    test5 <= test4;
    pick3 <= feature[PICK_BITS-1:0];
    pick4 <= pick3;
    key   <= keys[pick4*KEY_BITS+:KEY_BITS];
  end

  // Stage 5.
  wire [31:0] operand = test5.operand;
  wire passes = test5.is_mask ? operand[key[4:0]] : key > operand[KEY_BITS-1:0];
  wire goes_right = key == KEY_BITS'(forest_map::MISSING_KEY) ? !test5.missing_left : passes;
  child_t child;
  assign child = goes_right ? test5.right : test5.left;

  wire [RING_BITS-1:0] row = rows[(STAGES-1)*RING_BITS+:RING_BITS];
  wire [SLOT_BITS-1:0] slot = slots[(STAGES-1)*SLOT_BITS+:SLOT_BITS];
  wire goes_on = busy[STAGES-1] && !child.is_leaf;

  // The next walk to begin.
  logic [RING_BITS:0] next_row;
  logic [NODE_BITS-1:0] next_tree;
  logic [SLOT_BITS-1:0] free_slot;
  logic has_room;
  wire begins = !goes_on && has_room && next_row != rows_end;

  always_ff @(posedge clk) begin
    address <= goes_on ? child.number : next_tree;
    rows <= {rows[0+:(STAGES-1)*RING_BITS], goes_on ? row : next_row[RING_BITS-1:0]};
    slots <= {slots[0+:(STAGES-1)*SLOT_BITS], goes_on ? slot : free_slot};
    busy <= {busy[STAGES-2:0], goes_on || begins};
    if (begins) begin
      next_tree <= next_tree == last_tree ? '0 : next_tree + 1'b1;
      if (next_tree == last_tree) next_row <= next_row + row_words;
    end
    if (clear) begin
      busy <= '0;
      next_row <= '0;
      next_tree <= '0;
    end
  end

  forest_reorder #(
      .SLOTS(SLOTS),
      .WIDTH(NODE_BITS)
  ) reorder (
      .clk,
      .clear,
      .has_room,
      .free_slot,
      .claim(begins),
      .put(busy[STAGES-1] && child.is_leaf),
      .put_slot(slot),
      .put_leaf(child.number),
      .leaf_valid,
      .leaf,
      .take
  );

  wire unused = &{1'b0, word};
endmodule
