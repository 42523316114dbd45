#include "src/import/compose/joint_head.h"

#include <algorithm>

#include "io/base/error.h"

namespace deepwood {
namespace {

void append_at(std::vector<Step>& steps, const std::vector<Step>& own, Precision arithmetic,
               uint32_t first, uint32_t width) {
  for (Step step : own) {
    if (step.op == Op::kArgmax || step.op >= Op::kCopy) {
      fail(ErrorKind::kUnsupported, "a member whose head moves columns is not supported");
    }
    if (step.count == 0) step.count = width - step.first;
    step.first += first;
    step.in_float32 = step.in_float32 || arithmetic == Precision::kFloat32;
    steps.push_back(std::move(step));
  }
}

}  // namespace

Head joint_head(std::span<const Member> members, std::span<const Schema> own, Head whole) {
  if (members.size() == 1 && members[0].links_scores && whole == Head()) return own[0].head;
  if (!whole.to_margin.empty()) {
    fail(ErrorKind::kBadModel, "the margins of a model with members are theirs, and take no steps");
  }
  Head joint;
  uint32_t first = 0;
  for (size_t m = 0; m < members.size(); ++m) {
    const Head& head = own[m].head;
    const auto width = static_cast<uint32_t>(own[m].sum_count());
    count_spare_columns(head, width);  // checks the steps, while their columns are still their own
    append_at(joint.to_margin, head.to_margin, head.arithmetic, first, width);
    if (members[m].links_scores) append_at(joint.link, head.link, head.arithmetic, first, width);
    if (members[m].links_labels && whole.labels_from_margins) {
      append_at(joint.to_label, head.link, head.arithmetic, first, width);
    }
    first += width;
  }
  whole.to_margin = std::move(joint.to_margin);
  whole.link.insert(whole.link.begin(), joint.link.begin(), joint.link.end());
  whole.to_label.insert(whole.to_label.begin(), joint.to_label.begin(), joint.to_label.end());
  return whole;
}

}  // namespace deepwood
