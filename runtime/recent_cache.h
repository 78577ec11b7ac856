#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

namespace netc::runtime {

/// Keeps the few values that were used last, for any number of threads.
template <class Key, class Value>
class RecentCache {
 public:
  explicit RecentCache(size_t capacity) : capacity_(capacity) {}

  /// Values are made one at a time, and never hold up a thread whose value is there.
  template <class Make>
  std::shared_ptr<const Value> get(const Key& key, const Make& make) {
    if (auto value = find(key)) {
      return value;
    }
    const std::scoped_lock making(making_mutex_);
    if (auto value = find(key)) {
      return value;
    }
    auto value = std::make_shared<const Value>(make());
    const std::scoped_lock lock(entries_mutex_);
    entries_.emplace_front(key, value);
    if (entries_.size() > capacity_) {
      entries_.pop_back();
    }
    return value;
  }

 private:
  using Entry = std::pair<Key, std::shared_ptr<const Value>>;

  std::shared_ptr<const Value> find(const Key& key) {
    const std::scoped_lock lock(entries_mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found == entries_.end()) {
      return nullptr;
    }
    entries_.splice(entries_.begin(), entries_, found);
    return found->second;
  }

  size_t capacity_;
  std::mutex making_mutex_;
  std::mutex entries_mutex_;
  std::list<Entry> entries_;  ///< The latest first.
};

}  // namespace netc::runtime
