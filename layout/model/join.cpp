#include "layout/model/join.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "io/base/error.h"

namespace deepwood {
namespace {

// The division by the tree count, if it comes before anything else is done to the sums. LightGBM
// reports undivided margins, so there it opens the link.
Step* averaging_step(Head& head) {
  std::vector<Step>& steps = head.to_margin.empty() ? head.link : head.to_margin;
  const bool averages =
      !steps.empty() && steps[0].op == Op::kAverage && steps[0].first == 0 && steps[0].count == 0;
  return averages ? steps.data() : nullptr;
}

void require(bool same, const char* what) {
  if (!same) {
    fail(ErrorKind::kBadModel, "it cannot join the models before it: their {} differ", what);
  }
}

}  // namespace

bool same_rules(InputRules a, InputRules b) {
  const bool same_marker =
      std::bit_cast<uint64_t>(a.missing_marker) == std::bit_cast<uint64_t>(b.missing_marker);
  a.missing_marker = b.missing_marker = 0;  // NaN equals nothing
  return same_marker && InputRules::fields(a) == InputRules::fields(b);
}

void join(Schema& whole, const Schema& part) {
  Head head = part.head;
  Step* total = averaging_step(whole.head);
  Step* added = averaging_step(head);
  if (total == nullptr || added == nullptr || whole.forests.size() != 1) {
    fail(ErrorKind::kBadModel,
         "only models that average their trees, such as random forests, can be joined; pack each "
         "boosted model into a file of its own");
  }
  if (!whole.transforms.empty() || !part.transforms.empty()) {
    fail(ErrorKind::kBadModel, "pipelines cannot be joined; pack each into a file of its own");
  }
  require(whole.columns == part.columns && whole.counters == part.counters,
          "columns or categories");
  require(same_rules(whole.input, part.input) && whole.offset == part.offset, "input rules");
  require(whole.head.targets == head.targets, "classes");
  require(whole.forests == part.forests && total->arguments.size() == added->arguments.size(),
          "outputs");
  const std::vector<double> counts = std::exchange(added->arguments, total->arguments);
  require(whole.head == head, "objectives or settings");
  std::ranges::transform(total->arguments, counts, total->arguments.begin(), std::plus());
}

}  // namespace deepwood
