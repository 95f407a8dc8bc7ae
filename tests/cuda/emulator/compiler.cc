// Stands in for NVRTC: the host's compiler makes each kernel into a shared library, which the emulated driver loads.
#include <nvrtc.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <sstream>
#include <string>

// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name)

namespace fs = std::filesystem;

struct _nvrtcProgram {  // NOLINT(bugprone-reserved-identifier)
  fs::path folder;
};

namespace {

std::string contents(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

nvrtcResult give_size(nvrtcProgram program, const char* file, size_t* size) {
  *size = fs::file_size(program->folder / file);
  return NVRTC_SUCCESS;
}

nvrtcResult give_contents(nvrtcProgram program, const char* file, char* bytes) {
  contents(program->folder / file).copy(bytes, std::string::npos);
  return NVRTC_SUCCESS;
}

}  // namespace

/// Cached kernels are keyed by this, so it follows the emulator's own headers.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  const size_t hash = std::hash<std::string>()(contents(FOLDER "/instructions.cuh") + contents(FOLDER "/machine.h"));
  *major = 0;
  *minor = -static_cast<int>(hash % 100'000'000);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*, int header_count,
                               const char* const* headers, const char* const* names) {
  std::string folder = fs::temp_directory_path() / "runnel-kernel-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return NVRTC_ERROR_PROGRAM_CREATION_FAILURE;
  *program = new _nvrtcProgram{folder};
  for (int i = 0; i < header_count; ++i) std::ofstream(fs::path(folder) / names[i]) << headers[i];
  std::ofstream(folder + "/instructions.cuh") << "#include \"" FOLDER "/instructions.cuh\"\n";
  std::ofstream(folder + "/kernel.cc") << source << "EXPORT_KERNEL\n";
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int, const char* const*) {
  // A GPU faults on a vector that is not aligned, so that traps here too.
  const std::string command =
      "cd '" + program->folder.string() +
      "' && '" CXX
      "' -std=c++20 -O1 -w -shared -fPIC -nostdlib -fvisibility=hidden -fwrapv -fno-strict-aliasing"
      " -fsanitize=alignment -fsanitize-undefined-trap-on-error kernel.cc -o code 2> log";
  return std::system(command.c_str()) == 0 ? NVRTC_SUCCESS
                                           : NVRTC_ERROR_COMPILATION;  // NOLINT(concurrency-mt-unsafe, cert-env33-c)
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  fs::remove_all((*program)->folder);
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) { return give_size(program, "code", size); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* code) { return give_contents(program, "code", code); }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) { return give_size(program, "log", size); }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) { return give_contents(program, "log", log); }
const char* nvrtcGetErrorString(nvrtcResult) { return "the emulated compiler failed"; }

// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
