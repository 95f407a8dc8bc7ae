#include <fmt/core.h>

// From release 18, Clang gives this function another symbol than the one in a libfmt 9 that GCC has built.
#if defined(__clang__) && FMT_VERSION < 100000
#include <fmt/format.h>

template void fmt::detail::vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);
#endif
