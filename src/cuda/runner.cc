#include "cuda/runner.h"

#include <array>
#include <cstring>

#include "base/growing.h"
#include "base/range.h"
#include "graph/infer.h"
#include "runtime/profile.h"

namespace runnel::cuda {
namespace {

/// Larger tensors go through the driver's own pinned buffers, in pieces.
constexpr int64_t kMostStagedBytes = 4 << 20;

struct FaultRecord {
  int64_t number;
  int64_t value;
};

Tensor tables_of(const Program& program) {
  return Tensor::wrap(DType::kUint8, program.tables.data(), {std::ssize(program.tables)});
}

/// However a run ends, the GPU must have stopped using memory that is about to be freed.
class DrainOnFailure {
 public:
  explicit DrainOnFailure(RunnelCudaStream* stream) : stream_(stream) {}
  DrainOnFailure(const DrainOnFailure&) = delete;
  DrainOnFailure& operator=(const DrainOnFailure&) = delete;
  ~DrainOnFailure() {
    if (std::uncaught_exceptions() > 0) plugin().synchronize(stream_);
  }

 private:
  RunnelCudaStream* stream_;
};

}  // namespace

Runner::Runner(const Allocator& allocator)
    : allocator_(allocator), gpu_(allocator.gpu()), fault_record_(allocator.allocate_pinned(sizeof(FaultRecord))) {
  RunnelCudaStream* stream = nullptr;
  check(plugin().create_stream(gpu_.handle(), &stream));
  stream_.reset(stream, [](RunnelCudaStream* ended) {
    if (!is_forked_child()) plugin().destroy_stream(ended);
  });
}

Tensor Runner::destination(DType dtype, const Shape& shape, const Value& offer) const {
  if (!offer.is_tensor()) return Tensor::empty(dtype, shape);
  const Tensor& memory = offer.tensor();
  if (memory.dtype() == dtype && memory.size() >= shape.count() && memory.data() != nullptr) {
    return memory.strided(shape);
  }
  return memory.space() == gpu_.space() ? allocator_.empty(dtype, shape) : Tensor::empty(dtype, shape);
}

Tensor Runner::destination(const Port& port, std::span<const Value> inputs, const Value& offer) const {
  if (port.known) return *port.known;
  if (!port.growth) return destination(port.dtype, port.shape, offer);
  const auto& [axis, capacity, input] = *port.growth;
  if (input) return lengthened(inputs[*input].tensor(), port.shape[axis]);
  Shape block = port.shape;
  block[axis] = capacity;
  return as_growing(allocator_.empty(port.dtype, block), axis, port.shape[axis]);
}

Tensor Runner::copy(const Tensor& from, const Value& offer) {
  if (!from.is_dense()) {  // That is rare enough for the CPU to take out the gaps.
    const int64_t span = offset_of(from.size() - 1, from.shape(), from.strides()) + 1;
    const Tensor dense = copy(from.strided({span})).strided(from.shape(), from.strides()).dense();
    return offer.is_tensor() ? copy(dense, offer) : dense;
  }
  Tensor to = destination(from.dtype(), from.shape(), offer);
  enqueue_copy(to.data(), from.data(), from.byte_size());
  synchronize();
  return to;
}

void Runner::enqueue_copy(void* to, const void* from, size_t bytes) {
  if (bytes > 0 && to != from) check(plugin().copy(stream_.get(), to, from, bytes));
}

void Runner::reserve(std::span<const Value> inputs, std::span<const Value> outputs) {
  // A quarter to spare, so that sizes which creep upward seldom move the memory.
  const auto grow = [&](Memory& memory, int64_t bytes, auto allocate) {
    if (bytes <= memory.bytes) return;
    const int64_t larger = std::max(bytes, memory.bytes + memory.bytes / 4);
    memory = {};
    memory = {(allocator_.*allocate)(larger), larger};
  };
  int64_t staged = staged_size(tables_of(*program_));
  for (const std::span<const Value> tensors : {inputs, outputs}) {
    for (const Value& value : tensors) staged += staged_size(value.tensor());
  }
  grow(staging_, staged, &Allocator::allocate_pinned);
  grow(arena_, program_->arena_bytes, &Allocator::allocate);
  staged_bytes_ = 0;
}

/// Sets `buffers_`, and gives the recording that suits them.
Recording& Runner::place_buffers(LoadedProgram& loaded, std::span<const Value> inputs, std::span<const Value> outputs) {
  buffers_.clear();
  for (const int64_t offset : program_->buffer_offsets) buffers_.push_back(arena_.data.get() + offset);
  offered_ = buffers_;
  const auto offer = [&](const Port& port, const Tensor& tensor) {
    if (port.growth && port.address) buffers_[port.address->index] = offered_[port.address->index] = tensor.data();
    const bool is_aligned = reinterpret_cast<uintptr_t>(tensor.data()) % kAlignment == 0;
    if (port.is_whole_buffer && tensor.space() == gpu_.space() && is_aligned) {
      offered_[port.address->index] = tensor.data();
    }
  };
  for (size_t i = 0; i < inputs.size(); ++i) offer(program_->inputs[i], inputs[i].tensor());
  for (size_t i = 0; i < outputs.size(); ++i) offer(program_->outputs[i], outputs[i].tensor());

  // Recording costs more than copying, so the first tensors that come twice running keep the graph.
  Recording& in_place = loaded.in_place;
  if (in_place.graph && in_place.arena != arena_.data.get()) in_place = {};
  const bool is_steady = offered_ == (in_place.graph ? in_place.buffers : loaded.last_offered);
  loaded.last_offered = offered_;
  if (offered_ == buffers_ || (loaded.last_run != 0 && !is_steady)) return loaded.in_arena;
  buffers_ = offered_;
  return in_place;
}

std::byte* Runner::resolve(const Address& address) const {
  switch (address.base) {
    case Address::Base::kBuffer: return buffers_[address.index] + address.offset;
    case Address::Base::kWeight: return weights_[address.index].data() + address.offset;
    case Address::Base::kFaultRecord: break;
  }
  return fault_record_.get();
}

/// The pinned memory that a tensor takes on its way to or from the GPU.
int64_t Runner::staged_size(const Tensor& tensor) const {
  const auto bytes = static_cast<int64_t>(tensor.byte_size());
  return tensor.space() != gpu_.space() && bytes <= kMostStagedBytes ? round_up(bytes, kCacheLine) : 0;
}

/// Null if the tensor goes directly.
std::byte* Runner::staging_for(const Tensor& tensor) {
  const int64_t bytes = staged_size(tensor);
  return bytes != 0 ? staging_.data.get() + std::exchange(staged_bytes_, staged_bytes_ + bytes) : nullptr;
}

void Runner::upload(const Tensor& from, std::byte* to) {
  std::byte* staged = staging_for(from);
  if (staged != nullptr) std::memcpy(staged, from.data(), from.byte_size());
  enqueue_copy(to, staged != nullptr ? staged : from.data(), from.byte_size());
}

void Runner::launch(const LoadedProgram& loaded, size_t index) {
  const auto& call = loaded.program.launches[index]->call;
  if (const auto* library = std::get_if<LibraryCall>(&call)) {
    const auto if_any = [&](const std::optional<Address>& address) { return address ? resolve(*address) : nullptr; };
    const RunnelCudaOperands operands{resolve(library->a), resolve(library->b), if_any(library->bias),
                                      if_any(library->residual), resolve(library->out)};
    return check(
        (library->is_convolution ? plugin().convolve : plugin().multiply)(stream_.get(), &library->product, &operands));
  }
  const auto& kernel = std::get<KernelCall>(call);
  arguments_.clear();
  for (const auto& argument : kernel.arguments) {
    const auto* address = std::get_if<Address>(&argument);
    arguments_.push_back(address != nullptr ? reinterpret_cast<uintptr_t>(resolve(*address))
                                            : std::get<uint64_t>(argument));
  }
  check(plugin().launch(stream_.get(), loaded.kernels[index], &kernel.geometry, arguments_.data(), arguments_.size()));
}

void Runner::launch_all(const LoadedProgram& loaded) {
  for (size_t index = 0; index < loaded.kernels.size(); ++index) launch(loaded, index);
}

void Runner::launch_profiled(const LoadedProgram& loaded, RunContext& run) {
  synchronize();
  for (size_t index = 0; index < loaded.kernels.size(); ++index) {
    const Launch& step = *loaded.program.launches[index];
    Origin origin;
    for (const Node* node : step.nodes) origin.absorb(*node->origin);
    Value result = Tensor::wrap(step.dtype, nullptr, step.shape);
    const std::array results = {&result};
    const ProfiledStep profiled(run, nullptr, step.name, results, step.flops);
    run.profile->back().nodes = join(origin.nodes);
    launch(loaded, index);
    synchronize();
  }
}

void Runner::launch_as_graph(const LoadedProgram& loaded, Recording& recording) {
  if (recording.buffers != buffers_) {
    check(plugin().begin_graph(stream_.get()));
    std::exception_ptr failure;
    try {
      launch_all(loaded);
    } catch (...) {  // The stream must stop recording in any case.
      failure = std::current_exception();
    }
    RunnelCudaGraph* graph = nullptr;
    const RunnelCudaStatus status = plugin().end_graph(stream_.get(), &graph);
    const std::shared_ptr<RunnelCudaGraph> recorded(graph, [stream = stream_](RunnelCudaGraph* ended) {
      if (ended != nullptr && !is_forked_child()) plugin().destroy_graph(stream.get(), ended);
    });
    if (failure) std::rethrow_exception(failure);
    check(status);
    recording = {recorded, arena_.data.get(), buffers_};
  }
  check(plugin().launch_graph(stream_.get(), recording.graph.get()));
}

void Runner::download(std::span<Value> outputs) {
  staged_outputs_.assign(outputs.size(), nullptr);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = program_->outputs[i];
    if (port.known) continue;
    std::byte* staged = staging_for(outputs[i].tensor());
    staged_outputs_[i] = staged;
    enqueue_copy(staged != nullptr ? staged : outputs[i].tensor().data(), resolve(*port.address), port.bytes());
  }
  synchronize();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i].tensor();
    if (staged_outputs_[i] != nullptr) std::memcpy(output.data(), staged_outputs_[i], output.byte_size());
  }
}

void Runner::report_fault() {
  const auto& record = *reinterpret_cast<const FaultRecord*>(fault_record_.get());
  if (record.number == 0) return;
  const Fault& fault = program_->faults.at(record.number - 1);
  const Error error(ErrorCode::kInvalidArgument, fmt::format(fmt::runtime(fault.message), record.value));
  fail_at(*fault.node, input_types(fault.node->inputs), error);
}

void Runner::run(LoadedProgram& loaded, std::span<const Tensor> weights, std::span<const Value> inputs,
                 std::span<Value> outputs, RunContext& run) {
  const Program& program = loaded.program;
  const bool has_tables_in_place = loaded.last_run != 0 && loaded.last_run == run_count_;
  const bool has_run = loaded.last_run != 0;
  ++run_count_;
  program_ = &program;
  weights_ = weights;
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = destination(program.outputs[i], inputs, outputs[i]);
  reserve(inputs, outputs);
  Recording& recording = place_buffers(loaded, inputs, outputs);
  std::memset(fault_record_.get(), 0, sizeof(FaultRecord));

  const DrainOnFailure drain(stream_.get());
  if (!has_tables_in_place) upload(tables_of(program), arena_.data.get());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (program.inputs[i].address) upload(inputs[i].tensor(), resolve(*program.inputs[i].address));
  }
  if (run.profile != nullptr) {
    launch_profiled(loaded, run);
  } else if (has_run && !program.launches.empty()) {
    launch_as_graph(loaded, recording);
  } else {  // A shape that never comes again is not worth a graph.
    launch_all(loaded);
  }
  download(outputs);
  loaded.last_run = run_count_;
  report_fault();
}

}  // namespace runnel::cuda
