// The whole C++ interface.
#pragma once

#include "runnel/array.hpp"          // IWYU pragma: export
#include "runnel/builder.hpp"        // IWYU pragma: export
#include "runnel/custom_op.hpp"      // IWYU pragma: export
#include "runnel/detection.hpp"      // IWYU pragma: export
#include "runnel/dlpack.hpp"         // IWYU pragma: export
#include "runnel/dtype.hpp"          // IWYU pragma: export
#include "runnel/error.hpp"          // IWYU pragma: export
#include "runnel/info.hpp"           // IWYU pragma: export
#include "runnel/model.hpp"          // IWYU pragma: export
#include "runnel/operations.hpp"     // IWYU pragma: export
#include "runnel/quantization.hpp"   // IWYU pragma: export
#include "runnel/shape.hpp"          // IWYU pragma: export
#include "runnel/string_coding.hpp"  // IWYU pragma: export
#include "runnel/tensor.hpp"         // IWYU pragma: export
#include "runnel/tflite.hpp"         // IWYU pragma: export
#include "runnel/value.hpp"          // IWYU pragma: export
