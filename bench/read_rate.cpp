// Prints how many bytes a second THREADS threads read, each going over its share of BYTES again
// and again. That is the limit of a loop that reads its weights once a step.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <future>
#include <iostream>
#include <span>
#include <string>
#include <vector>

namespace {

// Four of this machine's widest vectors at a time, so that the loads do not wait for one sum.
constexpr std::size_t block_bytes = 4 * __BIGGEST_ALIGNMENT__;

struct alignas(block_bytes) Block {
  [[gnu::vector_size(block_bytes / 4)]] std::uint64_t a, b, c, d;
};

void read_all(std::span<const Block> blocks) {
  Block sum{};
  for (const Block& block : blocks) {
    sum.a += block.a;
    sum.b += block.b;
    sum.c += block.c;
    sum.d += block.d;
  }
  const auto total = sum.a + sum.b + sum.c + sum.d;
  asm volatile("" : : "m"(total) : "memory");  // the compiler must really read, on every call
}

// The best of many short trials, since a limit is what the undisturbed machine does.
double bytes_per_second(std::size_t bytes) {
  constexpr int trials = 50;
  constexpr std::size_t bytes_per_trial = 200'000'000;
  const std::vector<Block> blocks((bytes / block_bytes) + 1);
  const std::size_t size = std::span(blocks).size_bytes();
  const std::size_t passes = (bytes_per_trial / size) + 1;
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t pass = 0; pass < passes; ++pass) {
      read_all(blocks);
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(passes * size) / elapsed.count());
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: read-rate BYTES THREADS\n";
    return 2;
  }
  std::vector<std::future<double>> readers(std::stoul(argv[2]));
  for (auto& reader : readers) {
    reader = std::async(std::launch::async, bytes_per_second, std::stoul(argv[1]) / readers.size());
  }
  double total = 0;
  for (auto& reader : readers) {
    total += reader.get();
  }
  std::cout << total << '\n';
}
