#include <dlr_common.h>

#include "base/file.h"

// Linux reads text and binary files alike.
std::string dlr::LoadFileToString(const std::string& path, std::ios_base::openmode /*mode*/) {
  return std::string(runnel::Bytes::map_file(path).text());
}
