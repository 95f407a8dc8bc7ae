// Loading, inspecting and running, for C.
#include "api/c/boundary.h"

using namespace runnel;     // NOLINT(google-build-using-namespace)
using namespace runnel::c;  // NOLINT(google-build-using-namespace)

namespace {

RunOptions to_run_options(const runnel_run_options* options) {
  if (options == nullptr) return {};
  RunOptions converted{.outputs = texts(options->outputs, options->output_count, "options->outputs"),
                       .cancel = options->cancel};
  if (options->timeout_seconds != 0) converted.timeout = std::chrono::duration<double>(options->timeout_seconds);
  return converted;
}

std::vector<Input> to_inputs(const runnel_input* inputs, size_t count) {
  std::vector<Input> converted;
  for (const runnel_input& input : items(inputs, count, "inputs")) {
    converted.push_back({text_or_empty(input.name), value_at(input.value, "an input's value")});
  }
  return converted;
}

runnel_info describe_one(const std::vector<TensorInfo>& infos, size_t index) {
  return describe(infos[checked_index(index, infos.size())]);
}

}  // namespace

runnel_status runnel_load(const char* path, const runnel_load_options* options, runnel_model** model) {
  return create(model, "model", [&] { return load(text(path, "path"), to_load_options(options)); });
}

runnel_status runnel_load_memory(const void* bytes, size_t size, const runnel_load_options* options,
                                 runnel_model** model) {
  return create(model, "model", [&] {
    return load(items(static_cast<const std::byte*>(bytes), size, "bytes"), to_load_options(options));
  });
}

void runnel_model_free(runnel_model* model) { delete model; }

runnel_status runnel_model_input_count(const runnel_model* model, size_t* count) {
  return guarded([&] { at(count, "count") = at(model, "model").inputs().size(); });
}

runnel_status runnel_model_input(const runnel_model* model, size_t index, runnel_info* info) {
  return guarded([&] { at(info, "info") = describe_one(at(model, "model").inputs(), index); });
}

runnel_status runnel_model_output_count(const runnel_model* model, size_t* count) {
  return guarded([&] { at(count, "count") = at(model, "model").outputs().size(); });
}

runnel_status runnel_model_output(const runnel_model* model, size_t index, runnel_info* info) {
  return guarded([&] { at(info, "info") = describe_one(at(model, "model").outputs(), index); });
}

runnel_status runnel_model_metadata_count(const runnel_model* model, size_t* count) {
  return guarded([&] { at(count, "count") = at(model, "model").metadata().size(); });
}

runnel_status runnel_model_metadata(const runnel_model* model, size_t index, const char** key, const char** text) {
  return guarded([&] {
    const Metadata& all = at(model, "model").metadata();
    const auto entry = std::next(all.begin(), static_cast<ptrdiff_t>(checked_index(index, all.size())));
    std::tie(at(key, "key"), at(text, "text")) = std::pair(entry->first.c_str(), entry->second.c_str());
  });
}

runnel_status runnel_model_signature_count(const runnel_model* model, size_t* count) {
  return guarded([&] { at(count, "count") = at(model, "model").signatures().size(); });
}

runnel_status runnel_model_signature(const runnel_model* model, size_t index, const char** name) {
  return guarded([&] {
    const std::vector<std::string>& all = at(model, "model").signatures();
    at(name, "name") = all[checked_index(index, all.size())].c_str();
  });
}

runnel_status runnel_model_variable_count(const runnel_model* model, size_t* count) {
  return guarded([&] { at(count, "count") = at(model, "model").variables().size(); });
}

runnel_status runnel_model_variable(const runnel_model* model, size_t index, runnel_info* info) {
  return guarded([&] { at(info, "info") = describe_one(at(model, "model").variables(), index); });
}

runnel_status runnel_model_save(const runnel_model* model, const char* path) {
  return guarded([&] { at(model, "model").save(text(path, "path")); });
}

runnel_status runnel_model_release_memory(const runnel_model* model) {
  return guarded([&] { at(model, "model").release_memory(); });
}

runnel_status runnel_cancel_flag_create(runnel_cancel_flag** flag) {
  return create(flag, "flag", [] { return false; });
}

runnel_status runnel_cancel_flag_set(runnel_cancel_flag* flag, bool is_set) {
  return guarded([&] { at(flag, "flag").store(is_set); });
}

void runnel_cancel_flag_free(runnel_cancel_flag* flag) { delete flag; }

runnel_status runnel_model_run(const runnel_model* model, const runnel_input* inputs, size_t input_count,
                               const runnel_run_options* options, runnel_outputs** outputs) {
  return create(outputs, "outputs",
                [&] { return at(model, "model").run(to_inputs(inputs, input_count), to_run_options(options)); });
}

runnel_status runnel_outputs_count(const runnel_outputs* outputs, size_t* count) {
  return guarded([&] { at(count, "count") = at(outputs, "outputs").size(); });
}

runnel_status runnel_outputs_name(const runnel_outputs* outputs, size_t index, const char** name) {
  return guarded([&] { at(name, "name") = at(outputs, "outputs").name(index).c_str(); });
}

runnel_status runnel_outputs_at(const runnel_outputs* outputs, size_t index, const runnel_value** value) {
  return guarded([&] { at(value, "value") = lend(at(outputs, "outputs")[index]); });
}

runnel_status runnel_outputs_find(const runnel_outputs* outputs, const char* name, const runnel_value** value) {
  return guarded([&] { at(value, "value") = lend(at(outputs, "outputs")[text(name, "name")]); });
}

void runnel_outputs_free(runnel_outputs* outputs) { delete outputs; }

runnel_status runnel_session_create(const runnel_model* model, runnel_session** session) {
  return create(session, "session", [&] { return at(model, "model").session(); });
}

void runnel_session_free(runnel_session* session) { delete session; }

runnel_status runnel_session_bind_input(runnel_session* session, const char* name, const runnel_value* value) {
  return guarded([&] { at(session, "session").bind_input(text(name, "name"), value_at(value, "value")); });
}

runnel_status runnel_session_bind_output(runnel_session* session, const char* name, runnel_value* buffer) {
  return guarded([&] { at(session, "session").bind_output(text(name, "name"), value_at(buffer, "buffer").tensor()); });
}

runnel_status runnel_session_carry(runnel_session* session, const char* output, const char* input,
                                   const runnel_value* initial) {
  return guarded([&] {
    const auto first = initial != nullptr ? std::optional(value_at(initial, "initial")) : std::nullopt;
    at(session, "session").carry(text(output, "output"), text(input, "input"), first);
  });
}

runnel_status runnel_session_state(const runnel_session* session, const char* name, runnel_value** value) {
  return create_value(value, [&] { return at(session, "session").state(text(name, "name")); });
}

runnel_status runnel_session_reset(runnel_session* session) {
  return guarded([&] { at(session, "session").reset(); });
}

runnel_status runnel_session_run(runnel_session* session, const runnel_input* inputs, size_t input_count,
                                 const runnel_run_options* options, runnel_outputs** outputs) {
  const auto run = [&] { return at(session, "session").run(to_inputs(inputs, input_count), to_run_options(options)); };
  return outputs != nullptr ? create(outputs, "outputs", run) : guarded([&] { run(); });
}
