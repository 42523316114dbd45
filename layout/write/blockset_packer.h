#pragma once

#include <span>
#include <vector>

#include "layout/write/forest_writer.h"
#include "layout/write/survey.h"

namespace deepwood {

// Writes the BLOCKSET layout in one pass: each tree's cells together, in tree order, but for the
// top cells, which lie beside those of the neighbouring trees.
class BlocksetPacker final : public TreeSink {
 public:
  // The writer, and the survey if each tree is to be added to one, must outlive the packer.
  explicit BlocksetPacker(ForestWriter& writer, Survey* survey = nullptr)
      : writer_(writer), survey_(survey) {}

  void begin(Precision keys) override { writer_.begin(keys); }
  void add(const Tree& tree) override;
  void finish(const Schema& schema) override;
  // Writes all that is held back, and ends the directory's page.
  void flush_page();

 private:
  struct Stored {
    Ref ref;
    size_t footprint;  // with its notes
  };
  std::vector<Stored> store(std::span<EncodedCell> cells);
  void flush_tops();

  ForestWriter& writer_;
  Survey* survey_;
  std::vector<TreeEntry> page_;    // the last few lack their roots,
  std::vector<EncodedCell> tops_;  // which wait here
  size_t top_bytes_ = 0;
};

}  // namespace deepwood
