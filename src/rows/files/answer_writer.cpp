#include "src/rows/files/answer_writer.h"

#include "io/base/error.h"
#include "src/rows/text.h"

namespace deepwood {

std::unique_ptr<AnswerWriter> open_answers(const std::string& path, const AnswerShape& shape,
                                           const AnswerOptions& options, Budget& budget) {
  const std::string name = folded(path);
  if (name.ends_with(".npy")) return open_npy_answers(path, shape, options, budget);
  for (const char* other : {".gz", ".parquet", ".tsv", ".npz", ".xlsx", ".json", ".wood"}) {
    if (name.ends_with(other)) {
      fail(ErrorKind::kInvalidArgument,
           "{}: answers are written as plain CSV or .npy, not {}; choose another name", path,
           other);
    }
  }
  return open_csv_answers(path, shape, options, budget);
}

}  // namespace deepwood
