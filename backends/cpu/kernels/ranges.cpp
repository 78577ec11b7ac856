// Kernels that list ranges of rows, as sequences of new lengths.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "ir/messages.h"

namespace netc::backends::cpu {
namespace {

using Index = std::int32_t;

// Rows, and the sequences into which they fall.
struct Listing {
  std::vector<Index> rows;
  OwnedLayout layout;

  void add(std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      rows.push_back(static_cast<Index>(row));
    }
  }

  void end_sequence() { layout.inner.append(std::ssize(rows) - layout.inner.offsets.back()); }
  /// Ends a sample of sub-sequences.
  void end_sample() { layout.outer.append(layout.inner.count() - layout.outer.offsets.back()); }
  Layout nested() const { return Layout{.outer = &layout.outer}.deepened(layout.inner); }
};

// `list(frame, operands, listing)` fills the listing, and returns its layout.
template <class List>
Kernel make_listing(const Site& site, List list) {
  return [list, layer = site.node().layer, in = site.inputs(), out = site.output(),
          scratch = site.prepare.new_scratch()](Frame& frame) {
    auto& listing = frame.scratch<Listing>(scratch);
    listing.rows.clear();
    listing.layout.outer.clear(layer);
    listing.layout.inner.clear(layer);
    const Layout layout = list(frame, in, listing);
    std::ranges::copy(listing.rows, frame.allocate<Index>(out, layout));
  };
}

bool is_whole(float number) {
  return number == std::floor(number);
}

// Adds nothing and returns false at the end of a list.
bool add_slice(const ir::Slices& op, RowRange sequence, float start, float end, Listing& listing) {
  if (start == -1 || end == -1) {
    return false;
  }
  const double length = sequence.end - sequence.begin;
  double stop = op.sizes ? double{start} + end : double{end} + 1;
  stop = end == INFINITY ? length : stop;
  if (!is_whole(start) || !is_whole(end) || start < 0 || stop < start || stop > length) {
    ir::fail("the rows {} to {} are no slice of a sequence of length {}", start, stop - 1, length);
  }
  listing.add(sequence.begin + static_cast<Index>(start),
              sequence.begin + static_cast<Index>(stop));
  return true;
}

Layout list_slices(const ir::Slices& op, const Layout& x, const View& starts, const View& ends,
                   std::int64_t width, Listing& listing) {
  check_same_layout(x.flattened(), starts);
  check_same_layout(starts, ends);
  for (std::int64_t sample = 0; sample < x.outer->count(); ++sample) {
    const RowRange own = starts.rows_of(Level::sample, sample);
    for (std::int64_t segment = own.begin; segment < own.end; ++segment) {
      const RowRange sequence{.begin = x.innermost().begin(segment),
                              .end = x.innermost().end(segment)};
      bool more = true;
      for (std::int64_t at = segment * width; more && at < (segment + 1) * width; ++at) {
        more = add_slice(op, sequence, starts.floats()[at], ends.floats()[at], listing);
        if (more || (width == 1 && x.inner == nullptr)) {
          listing.end_sequence();
        }
      }
    }
    listing.end_sample();
  }
  return width == 1 && x.inner == nullptr ? x.with_innermost(listing.layout.inner)
                                          : listing.nested();
}

}  // namespace

Kernel make_kernel(const ir::Taps& op, const Site& site) {
  return make_listing(site, [op](Frame& frame, const std::vector<Port>& in, Listing& listing) {
    const Segments& segments = frame[in[0]].innermost();
    for (std::int64_t segment = 0; segment < segments.count(); ++segment) {
      const std::int64_t length = segments.length(segment);
      for (std::int64_t moved = 0; length > 0 && moved <= length + op.slack; moved += op.stride) {
        const std::int64_t step = op.first + moved;
        listing.rows.push_back(
            0 <= step && step < length ? segments.begin(segment) + static_cast<Index>(step) : -1);
      }
      listing.end_sequence();
    }
    return frame[in[0]].with_innermost(listing.layout.inner);
  });
}

Kernel make_kernel(const ir::Slices& op, const Site& site) {
  return make_listing(site, [op](Frame& frame, const std::vector<Port>& in, Listing& listing) {
    return list_slices(op, frame[in[0]], frame[in[1]], frame[in[2]], in[1].width, listing);
  });
}

Kernel make_kernel(const ir::SubSequences& /*op*/, const Site& site) {
  return make_listing(site, [](Frame& frame, const std::vector<Port>& in, Listing& listing) {
    const Layout& x = frame[in[0]];
    for (std::int64_t sample = 0; sample < x.outer->count(); ++sample) {
      const float* position = frame[in[1]].floats() + (sample * in[1].width);
      for (const float* end = position + in[1].width; position < end && *position != -1;
           ++position) {
        if (!is_whole(*position) || *position < 0 || double{*position} >= x.outer->length(sample)) {
          ir::fail("there is no sub-sequence {} in a sample that has {}", *position,
                   x.outer->length(sample));
        }
        const Index chosen = x.outer->begin(sample) + static_cast<Index>(*position);
        listing.add(x.inner->begin(chosen), x.inner->end(chosen));
        listing.end_sequence();
      }
      listing.end_sample();
    }
    return listing.nested();
  });
}

}  // namespace netc::backends::cpu
