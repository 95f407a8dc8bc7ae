#include "tvm/library.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/mman.h>

#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "base/descriptor.h"
#include "base/error.h"
#include "tvm/host.h"
#include "tvm/serialized.h"

// NOLINTNEXTLINE(*-reserved-identifier, readability-identifier-naming): the linker's name for this module's header.
extern "C" const ElfW(Ehdr) __ehdr_start;

namespace runnel::tvm {
namespace {

namespace fs = std::filesystem;

std::string machine_name(int machine) {
  static const std::map<int, std::string> kNames = {
      {EM_X86_64, "x86-64"},  {EM_386, "32-bit x86"}, {EM_AARCH64, "AArch64 (ARM64)"},
      {EM_ARM, "32-bit ARM"}, {EM_RISCV, "RISC-V"},   {EM_QDSP6, "Hexagon"},
  };
  return kNames.contains(machine) ? kNames.at(machine) : fmt::format("ELF machine {}", machine);
}

bool is_open(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return handle != nullptr && dlclose(handle) == 0;
}

/// A library that is open already may point to another host, or be an older file of that name. A copy in memory, under
/// a name that nothing else has, is this caller's alone.
void* open_unshared(const fs::path& path) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::string name = fs::absolute(path).string();
  std::deque<Descriptor> copies;
  while (is_open(name)) {
    const Descriptor& copy = copies.emplace_back(copies.empty() ? memfd_create("tvm", MFD_CLOEXEC) : dup(*copies[0]));
    if (!copy) fail(ErrorCode::kFile, "cannot copy \"{}\": {}", path.string(), last_system_error());
    name = fmt::format("/proc/self/fd/{}", *copy);
  }
  std::error_code error;
  if (!copies.empty()) fs::copy_file(path, name, fs::copy_options::overwrite_existing, error);
  if (error) fail(ErrorCode::kFile, "cannot copy \"{}\": {}", path.string(), error.message());
  return dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
}

}  // namespace

std::optional<std::string> fault_of_library(const fs::path& path) {
  const Bytes file = Bytes::map_file(path);
  const std::string name = path.filename().string();
  ElfW(Ehdr) header{};
  if (file.size() < sizeof(header) || !file.text().starts_with(ELFMAG)) {
    return fmt::format("\"{}\" is not a shared library for Linux", name);
  }
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.e_machine != __ehdr_start.e_machine) {
    return fmt::format("\"{}\" was compiled for another CPU: {}, and this is {}", name, machine_name(header.e_machine),
                       machine_name(__ehdr_start.e_machine));
  }
  // The section headers come last. Opening a library that lacks its end would be a crash, not an error.
  const uint64_t table_size = uint64_t{header.e_shnum} * header.e_shentsize;
  if (header.e_shoff > file.size() || table_size > file.size() - header.e_shoff) {
    return fmt::format("\"{}\" has been cut short", name);
  }
  return std::nullopt;
}

Library::Library(const fs::path& path) : name_(path.filename().string()) {
  void* handle = open_unshared(path);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): each thread has its own message.
  if (handle == nullptr) fail(ErrorCode::kUnsupported, "cannot open \"{}\": {}", path.string(), dlerror());
  handle_ = {handle, dlclose};

  const void* modules = symbol("__tvm_dev_mblob");
  if (const auto kind = modules != nullptr ? first_foreign_module(modules) : std::nullopt) {
    fail(ErrorCode::kUnsupported,
         "\"{}\" holds \"{}\" code, for a GPU or another runtime; give Runnel the ONNX or "
         "TFLite model instead",
         name_, *kind);
  }
  // LLVM's code calls the host through variables, which are named as the functions but for two underscores.
  for (const auto& [name, address] : host_functions()) {
    if (void* variable = symbol("__" + name)) *static_cast<void**>(variable) = address;
  }
  if (void* context = symbol("__tvm_module_ctx")) *static_cast<void**>(context) = handle;
  bind_undefined_functions();
}

void* Library::symbol(const std::string& name) const { return dlsym(handle_.get(), name.c_str()); }

// Code from TVM's C back end, and float16 code, expect the process to export the host's functions. Doing so would
// clash with a real TVM in the same process, so they are entered into the library's own table of calls instead.
// NOLINTBEGIN(performance-no-int-to-ptr, cppcoreguidelines-pro-type-union-access)
void Library::bind_undefined_functions() const {
  const link_map* map = nullptr;
  dlinfo(handle_.get(), RTLD_DI_LINKMAP, static_cast<void*>(&map));
  std::map<int64_t, uintptr_t> dynamic;
  for (const ElfW(Dyn)* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) dynamic[entry->d_tag] = entry->d_un.d_ptr;
  // The loader has made some of these absolute.
  const auto address = [&](int64_t tag) { return dynamic[tag] + (dynamic[tag] < map->l_addr ? map->l_addr : 0); };
  const std::span calls(reinterpret_cast<const Elf64_Rela*>(address(DT_JMPREL)),
                        dynamic[DT_PLTRELSZ] / sizeof(Elf64_Rela));
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(address(DT_SYMTAB));
  const auto* versions =
      dynamic.contains(DT_VERSYM) ? reinterpret_cast<const Elf64_Versym*>(address(DT_VERSYM)) : nullptr;

  for (const Elf64_Rela& call : calls) {
    const size_t index = ELF64_R_SYM(call.r_info);
    const Elf64_Sym& callee = symbols[index];
    const std::string name = reinterpret_cast<const char*>(address(DT_STRTAB) + callee.st_name);
    const bool is_versioned = versions != nullptr && versions[index] > VER_NDX_GLOBAL;
    if (callee.st_shndx != SHN_UNDEF || ELF64_ST_BIND(callee.st_info) != STB_GLOBAL || is_versioned) continue;
    if (symbol(name) != nullptr || dlsym(RTLD_DEFAULT, name.c_str()) != nullptr) continue;
    const auto found = host_functions().find(name);
    if (found == host_functions().end()) {
      fail(ErrorCode::kUnsupported, "\"{}\" calls {}, which Runnel lacks", name_, name);
    }
    *reinterpret_cast<void**>(map->l_addr + call.r_offset) = found->second;
  }
}
// NOLINTEND(performance-no-int-to-ptr, cppcoreguidelines-pro-type-union-access)

PackedFunction Library::function(const std::string& name) const {
  void* found = symbol(name);
  if (found == nullptr) {
    fail(ErrorCode::kInvalidModel, "the graph calls {}, which \"{}\" lacks; are they of one model?", name, name_);
  }
  return reinterpret_cast<PackedFunction>(found);
}

void* Library::linked_parameter(int64_t storage_id) const {
  const auto look_up = reinterpret_cast<PackedFunction>(symbol("_lookup_linked_param"));
  Argument id{.integer = storage_id};
  TypeCode id_code = kInteger;
  Argument result{};
  TypeCode result_code = kNull;
  const bool is_found = look_up != nullptr && look_up(&id, &id_code, 1, &result, &result_code, nullptr) == 0;
  return is_found && result_code == kHandle ? result.handle : nullptr;
}

}  // namespace runnel::tvm
