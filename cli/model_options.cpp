#include "cli/model_options.h"

#include <filesystem>
#include <iostream>
#include <map>
#include <print>
#include <ranges>
#include <utility>

#include "ir/messages.h"
#include "ir/model_config.pb.h"
#include "netc/source.h"

namespace netc::cli {
namespace {

std::map<std::string, std::string> settings_of(const ModelOptions& options) {
  std::map<std::string, std::string> settings;
  for (const std::string& setting : options.settings) {
    const size_t equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw UsageError(ir::format("--set takes key=value, but got '{}'", setting));
    }
    settings[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  return settings;
}

void check_supported(const ModelOptions& options) {
  if (options.target != "cpu" || options.device != "cpu") {
    ir::fail("this version of netc has no back end for cuda; it runs on the cpu only");
  }
  if (options.precision != "f32") {
    ir::fail("this version of netc has no precision {}; it computes in f32 only",
             options.precision);
  }
}

bool names_bundle(const ModelOptions& options) {
  if (std::error_code ignored; !std::filesystem::is_directory(options.model, ignored)) {
    return false;
  }
  if (options.arch || options.seed || !options.weights.empty()) {
    ir::fail("--arch, --weights and --seed apply to a .net file, but '{}' is a bundle's folder",
             options.model);
  }
  return true;
}

Model load_source(const ModelOptions& options) {
  const SourceOptions source{.arch = options.arch, .settings = settings_of(options)};
  if (options.model.starts_with("hf:")) {
    ir::fail("this version of netc cannot load '{}' from a model hub", options.model);
  }
  return load_network(options.model, source);
}

PassObserver pass_observer(const ModelOptions& options) {
  if (!options.time_passes) {
    return {};
  }
  return [](std::string_view pass, std::chrono::duration<double, std::milli> time) {
    std::println(std::cerr, "{:9.3f} ms  {}", time.count(), pass);
  };
}

}  // namespace

Model load_model(const ModelOptions& options) {
  check_supported(options);
  if (names_bundle(options)) {
    return with_settings(Bundle::load_model(options.model), settings_of(options));
  }
  return load_source(options);
}

Bundle load_bundle(const ModelOptions& options) {
  const Model model = load_model(options);
  const bool is_bundle = names_bundle(options);
  if (!is_bundle && options.weights.empty() && !options.seed &&
      model.config->parameters_size() > 0) {
    ir::fail("the model has parameters: give --weights FILE, or --seed N for fresh weights");
  }
  return compile(model, {.weights = is_bundle ? std::vector{options.model} : options.weights,
                         .seed = options.seed,
                         .optimize = options.optimization > 0,
                         .on_pass = pass_observer(options)});
}

PredictorOptions predictor_options(const ModelOptions& options) {
  return {.device = options.device,
          .threads = options.threads,
          .optimize = options.optimization > 0,
          .skipped_passes = options.skipped_passes,
          .on_pass = pass_observer(options)};
}

Predictor load_predictor(const ModelOptions& options) {
  check_supported(options);
  if (names_bundle(options)) {
    return Predictor(Bundle::load(options.model).with_settings(settings_of(options)),
                     predictor_options(options));
  }
  ModelOptions untimed = options;  // The passes that count are the predictor's.
  untimed.time_passes = false;
  return Predictor(load_bundle(untimed), predictor_options(options));
}

std::unique_ptr<SampleReader> open_samples(const std::string& input, std::vector<Port> ports) {
  if (input == standard_stream) {
    return SampleReader::open(std::cin, "<stdin>", std::move(ports));
  }
  return SampleReader::open(input, std::move(ports));
}

Inputs read_batch(const std::string& input, std::vector<Port> ports) {
  if (input.empty()) {
    if (!ports.empty()) {
      throw UsageError(ir::format("the outputs need samples for '{}': give --input FILE",
                                  ir::join(ports | std::views::transform(&Port::name), "', '")));
    }
    return {};
  }
  std::optional<Inputs> batch = open_samples(input, std::move(ports))->next();
  if (!batch) {
    ir::fail("'{}' holds no samples", input);
  }
  return *std::move(batch);
}

}  // namespace netc::cli
