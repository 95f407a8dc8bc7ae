// What C++ programs written for DLR use besides its C interface.
#pragma once

#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <dlr.h>

// NOLINTBEGIN(readability-identifier-naming): the names are DLR's.
namespace dlr {

/// A whole file. One that cannot be read throws a `std::runtime_error`.
DLR_DLL std::string LoadFileToString(const std::string& path, std::ios_base::openmode mode = std::ios_base::in);

/// Gathers one line for `LOG`.
class LogLine {
 public:
  enum Severity : char { kINFO, kWARNING, kERROR, kFATAL };

  LogLine(Severity severity, const char* file, int line) : severity_(severity) { text_ << file << ':' << line << ": "; }
  LogLine(const LogLine&) = delete;
  LogLine& operator=(const LogLine&) = delete;
  ~LogLine() noexcept(false) {
    if (severity_ == kFATAL) throw std::runtime_error(text_.str());
    std::cerr << text_.str() + '\n';
  }

  std::ostream& stream() { return text_; }

 private:
  Severity severity_;
  std::ostringstream text_;
};

}  // namespace dlr
// NOLINTEND(readability-identifier-naming)

/// `LOG(INFO) << ...` writes a line to standard error, as do WARNING and ERROR. FATAL throws it instead.
#ifndef LOG
#define LOG(severity) ::dlr::LogLine(::dlr::LogLine::k##severity, __FILE__, __LINE__).stream()
#endif
