#include <filesystem>
#include <iostream>
#include <ranges>
#include <span>
#include <utility>

#include "cli/commands.h"
#include "cli/table.h"
#include "ir/messages.h"
#include "runtime/formats/json_text.h"

namespace netc::cli {
namespace {

constexpr std::int64_t default_batch = 64;

// For each sample, its rows of the table: scored hypotheses, or else one value.
std::vector<Table> cells_of(const Results& results, const Port& port) {
  std::vector<Table> samples(static_cast<size_t>(results.samples()));
  if (!port.is_search()) {
    for (auto [sample, rows] : std::views::enumerate(samples)) {
      runtime::append_json(results[port.name], port.type, sample, rows.emplace_back(1).front());
    }
    return samples;
  }
  for (auto [rows, hypotheses] : std::views::zip(samples, results.hypotheses(port.name))) {
    for (const auto& [ids, score, text] : hypotheses) {
      rows.push_back({ir::format("{:8.4f}", score), port.vocabulary ? text : ir::join(ids, " ")});
    }
  }
  return samples;
}

void add_rows(const Results& results, std::span<const std::string> texts, Table& table) {
  const auto outputs =
      results.outputs() |
      std::views::transform([&](const Port& port) { return cells_of(results, port); }) |
      std::ranges::to<std::vector>();
  for (size_t sample = 0; sample < texts.size(); ++sample) {
    std::string text = texts[sample];
    for (const auto& [port, cells] : std::views::zip(results.outputs(), outputs)) {
      for (std::vector<std::string> row : cells[sample]) {
        if (outputs.size() > 1) {
          row.insert(row.begin(), port.name);
        }
        row.insert(row.begin(), std::exchange(text, ""));
        table.push_back(std::move(row));
      }
    }
  }
}

std::unique_ptr<ResultWriter> open_writer(const RunCommand& options, const Signature& signature) {
  if (options.result_file.empty() || options.result_file == standard_stream) {
    return ResultWriter::open(std::cout);
  }
  if (std::error_code ignored;
      std::filesystem::equivalent(options.input, options.result_file, ignored)) {
    throw UsageError("-o would replace the samples that --input names");
  }
  return ResultWriter::open(options.result_file, signature.outputs);
}

void run_texts(const Predictor& predictor, const RunCommand& options, ResultWriter& writer) {
  Table table;
  for (const auto texts :
       options.texts | std::views::chunk(options.batch.value_or(default_batch))) {
    const Results results =
        predictor.run_text({texts.begin(), texts.end()}, {.outputs = options.outputs});
    options.result_file.empty() ? add_rows(results, texts, table) : writer.write(results);
  }
  print_table(table);
}

}  // namespace

void run_command(const RunCommand& options) {
  const Predictor predictor = load_predictor(options.model);
  const Signature signature = predictor.signature(options.outputs);
  const RunOptions run_options{.outputs = options.outputs};
  const std::unique_ptr<ResultWriter> writer = open_writer(options, signature);
  if (!options.texts.empty()) {
    run_texts(predictor, options, *writer);
  } else if (options.input.empty()) {
    writer->write(predictor.run(read_batch(options.input, signature.inputs), run_options));
  } else {
    const std::unique_ptr<SampleReader> reader = open_samples(options.input, signature.inputs);
    while (const auto batch = reader->next(options.batch.value_or(default_batch))) {
      writer->write(predictor.run(*batch, run_options));
    }
  }
  writer->finish();
}

}  // namespace netc::cli
