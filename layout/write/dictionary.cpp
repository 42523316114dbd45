#include "layout/write/dictionary.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "layout/format/cell.h"

namespace deepwood {
namespace {

constexpr int kBucketBits = 17;
constexpr size_t kMaxBytes = size_t{256} << 10;  // every first prediction reads it whole
constexpr int kMaxProbes = 64;                   // so that no choice of leaves makes packing slow

bool is_scalar(const Tree& tree) { return tree.role.leaf_kind == LeafKind::kScalar; }

uint64_t bits(double value) { return std::bit_cast<uint64_t>(value); }

uint32_t bucket_of(const Tree& tree, uint32_t leaf) {
  const auto mix = [](uint64_t x) { return (x ^ x >> 32) * 0x9E3779B97F4A7C15; };
  if (is_scalar(tree)) return mix(bits(tree.values[leaf])) >> (64 - kBucketBits);
  uint64_t hash = 0;
  for (const Term& term : tree.terms_of(leaf)) hash = mix(hash + bits(term.value) + term.index);
  return hash >> (64 - kBucketBits);
}

bool same_leaf(const Tree& a, uint32_t in_a, const Tree& b, uint32_t in_b) {
  if (is_scalar(a)) return bits(a.values[in_a]) == bits(b.values[in_b]);
  return std::ranges::equal(a.terms_of(in_a), b.terms_of(in_b), [](const Term& x, const Term& y) {
    return x.index == y.index && bits(x.value) == bits(y.value);
  });
}

size_t term_count(const Tree& tree, uint32_t leaf) {
  return is_scalar(tree) ? 0 : tree.terms_of(leaf).size();
}

}  // namespace

Dictionary::Dictionary() : buckets_(size_t{1} << kBucketBits, kAbsent) {}

uint16_t Dictionary::find_or_add(const Tree& tree, uint32_t leaf) {
  uint32_t bucket = bucket_of(tree, leaf);
  for (int probes = 0; buckets_[bucket] != kAbsent; bucket = (bucket + 1) % (1U << kBucketBits)) {
    if (same_leaf(tree, leaf, leaves_, buckets_[bucket])) return buckets_[bucket];
    if (++probes == kMaxProbes) return kAbsent;
  }
  const LeafFormat format = std::max(format_, format_of(tree, leaf));
  const size_t terms = leaves_.terms.size() + term_count(tree, leaf);
  if (size() == kMaxDictionaryLeaves || LeafTable::size(format, size() + 1, terms) > kMaxBytes) {
    return kAbsent;
  }
  format_ = format;
  if (is_scalar(tree)) {
    leaves_.values.push_back(tree.values[leaf]);
  } else {
    std::ranges::copy(tree.terms_of(leaf), std::back_inserter(leaves_.terms));
    leaves_.term_ends.push_back(terms);
  }
  buckets_[bucket] = size();
  buckets_used_.push_back(bucket);
  return buckets_[bucket];
}

void Dictionary::truncate(size_t size) {
  for (; buckets_used_.size() > size; buckets_used_.pop_back()) {
    buckets_[buckets_used_.back()] = kAbsent;
  }
  if (is_scalar(leaves_)) {
    leaves_.values.resize(size);
  } else {
    leaves_.term_ends.resize(size);
    leaves_.terms.resize(size == 0 ? 0 : leaves_.term_ends.back());
  }
}

void Dictionary::place(const Tree& tree, std::vector<uint16_t>& places) {
  places.assign(tree.leaf_count(), kAbsent);
  if (size() == 0) leaves_.role.leaf_kind = tree.role.leaf_kind;
  if (tree.role.leaf_kind != leaves_.role.leaf_kind) return;

  const size_t size_before = size();
  const LeafFormat format_before = format_;
  LeafFormat widest = LeafFormat::kFloat32;
  size_t repeats = 0;
  size_t repeated_terms = 0;
  for (uint32_t leaf = 0; leaf < places.size(); ++leaf) {
    const size_t known = size();
    places[leaf] = find_or_add(tree, leaf);
    widest = std::max(widest, format_of(tree, leaf));
    if (places[leaf] < known) {
      ++repeats;
      repeated_terms += term_count(tree, leaf);
    }
  }
  if (LeafTable::size(widest, repeats, repeated_terms) <= places.size() * sizeof(uint16_t)) {
    truncate(size_before);
    format_ = format_before;
    std::ranges::fill(places, kAbsent);
  }
}

bool Dictionary::adopt(const Tree& other, std::vector<uint16_t>& places) {
  places.resize(is_scalar(other) ? other.values.size() : other.term_ends.size());
  if (places.empty()) return true;
  if (size() == 0) leaves_.role.leaf_kind = other.role.leaf_kind;
  if (other.role.leaf_kind != leaves_.role.leaf_kind) return false;
  const size_t size_before = size();
  const LeafFormat format_before = format_;
  for (uint32_t leaf = 0; leaf < places.size(); ++leaf) {
    places[leaf] = find_or_add(other, leaf);
    if (places[leaf] != kAbsent) continue;
    truncate(size_before);
    format_ = format_before;
    return false;
  }
  return true;
}

Buffer Dictionary::encode() const {
  std::vector<uint32_t> all(size());
  std::iota(all.begin(), all.end(), 0);
  Buffer out;
  append_leaves(leaves_, all, format_, out);
  return out;
}

}  // namespace deepwood
