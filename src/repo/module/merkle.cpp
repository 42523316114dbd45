#include "src/repo/module/merkle.h"

#include <openssl/evp.h>

#include <map>

#include "io/base/error.h"
#include "layout/format/archive.h"

namespace deepwood::repo {
namespace {

enum class Mark : uint8_t { kLeaf, kSplit, kFolded };

// A hash for every node would take several times as long as reading the tree does.
constexpr size_t kFoldFrom = 4096;

void require_sha(int result) {
  if (result != 1) fail(ErrorKind::kUnsupported, "libcrypto cannot compute SHA-256");
}

// Things with the same description are told apart by their order.
class Labeller {
 public:
  Digest next(Bytes description) {
    sha_.add(description);
    uint32_t& earlier = earlier_[sha_.finish()];
    sha_.add(description);
    sha_.add(bytes_of(earlier++));
    return sha_.finish();
  }

 private:
  Sha256 sha_;
  std::map<Digest, uint32_t> earlier_;
};

// Without the numbers that the rest of the model decides: of transforms, and of counters.
Buffer describe_slot(const Slot& slot, const Schema& schema) {
  Buffer out;
  const auto put = [&](const auto&... values) { (encode(values, out), ...); };
  put(slot.kind, slot.rounding, slot.members, slot.hot_features);
  if (slot.kind != SlotKind::kCounter) {
    put(slot.source, slot.feature);
    return out;
  }
  put(slot.output);
  for (const CounterPart& part : schema.counters[slot.source].parts) {
    put(part.column, part.kind, part.value);
  }
  return out;
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (context_ == nullptr) throw std::bad_alloc();
  require_sha(EVP_DigestInit_ex2(static_cast<EVP_MD_CTX*>(context_.get()), EVP_sha256(), nullptr));
}

void Sha256::add(Bytes bytes) {
  require_sha(
      EVP_DigestUpdate(static_cast<EVP_MD_CTX*>(context_.get()), bytes.data(), bytes.size()));
}

Digest Sha256::finish() {
  auto* context = static_cast<EVP_MD_CTX*>(context_.get());
  Digest digest;
  require_sha(EVP_DigestFinal_ex(context, digest.data(), nullptr));
  require_sha(EVP_DigestInit_ex2(context, nullptr, nullptr));
  return digest;
}

Labels::Labels(const Schema& schema) {
  Labeller labeller;
  for (const Slot& slot : schema.slots) slots.push_back(labeller.next(describe_slot(slot, schema)));
  for (const uint32_t column : schema.raw_columns) {
    raw_columns.push_back(labeller.next(encoded(column)));
  }
}

template <class... Values>
void TreeHasher::put(const Values&... values) {
  constexpr size_t kSize = (sizeof(Values) + ...);
  if (used_ + kSize > encoding_.size()) encoding_.resize(2 * (used_ + kSize));
  std::byte* out = &encoding_[used_];
  ((std::memcpy(out, &values, sizeof(values)), out += sizeof(values)), ...);
  used_ += kSize;
}

void TreeHasher::put_leaf(const Tree& tree, uint32_t leaf) {
  put(Mark::kLeaf, tree.ids[leaf], tree.covers[leaf]);
  if (tree.role.leaf_kind == LeafKind::kScalar) return put(tree.values[leaf]);
  const std::span<const Term> terms = tree.terms_of(leaf);
  put(static_cast<uint32_t>(terms.size()));
  for (size_t i = 0; i < terms.size(); ++i) {
    if (tree.role.leaf_kind == LeafKind::kVector) {
      put(terms[i].index);
    } else if (i >= 2) {
      put(labels_.raw_columns[terms[i].index]);
    }
    put(terms[i].value);
  }
}

void TreeHasher::put_split(const Tree& tree, const Node& node) {
  put(Mark::kSplit, static_cast<uint8_t>(node.test & (kMissingLeft | kSetTest)),
      labels_.slots[node.slot()]);
  if (!node.is_set()) return put(node.threshold);
  put(static_cast<uint32_t>(tree.set(node).size()));
  for (const uint32_t code : tree.set(node)) put(code);
}

void TreeHasher::fold(size_t start) {
  sha_.add(Bytes(encoding_).subspan(start, used_ - start));
  used_ = start;
  put(Mark::kFolded, sha_.finish());
}

Digest TreeHasher::hash(const Tree& tree) {
  used_ = 0;
  path_.assign(1, {0, 0, 0});
  while (!path_.empty()) {
    Visit& visit = path_.back();
    const Node& node = tree.nodes[visit.node];
    if (!node.is_leaf() && visit.children_done < 2) {
      const uint32_t child = node.left + visit.children_done++;
      path_.push_back({child, 0, used_});
      continue;
    }
    node.is_leaf() ? put_leaf(tree, node.leaf()) : put_split(tree, node);
    if (used_ - visit.start >= kFoldFrom) fold(visit.start);
    path_.pop_back();
  }
  sha_.add(bytes_of(std::array<uint8_t, 3>{'T', static_cast<uint8_t>(keys_),
                                           static_cast<uint8_t>(tree.role.leaf_kind)}));
  sha_.add(Bytes(encoding_).first(used_));
  return sha_.finish();
}

size_t TreeHasher::memory_size() const {
  return encoding_.capacity() + path_.capacity() * sizeof(Visit) +
         (labels_.slots.size() + labels_.raw_columns.size()) * sizeof(Digest);
}

}  // namespace deepwood::repo
