// The field numbers of onnx.proto. Those from 1000 on are what a .runnel file adds: see docs/runnel-format.md.
#pragma once

#include <cstdint>

namespace runnel::onnx {

// Each list has a struct only to keep its names apart. A function takes them in with `using enum`.

struct ModelProto {
  enum Field : uint16_t {
    kIrVersion = 1,
    kProducer = 2,
    kProducerVersion = 3,
    kDomain = 4,
    kModelVersion = 5,
    kDescription = 6,
    kGraph = 7,
    kOpset = 8,
    kMetadata = 14,
    kFunction = 25,
    kVariable = 1000,
  };
};

struct OperatorSetIdProto {
  enum Field : uint8_t { kDomain = 1, kVersion = 2 };
};

struct StringStringEntryProto {
  enum Field : uint8_t { kKey = 1, kValue = 2 };
};

struct GraphProto {
  enum Field : uint8_t {
    kNode = 1,
    kName = 2,
    kInitializer = 5,
    kDescription = 10,
    kInput = 11,
    kOutput = 12,
    kSparseInitializer = 15,
  };
};

struct FunctionProto {
  enum Field : uint8_t {
    kName = 1,
    kInput = 4,
    kOutput = 5,
    kNode = 7,
    kOpset = 9,
    kDomain = 10,
    kDefault = 11,
    kOverload = 13,
  };
};

struct NodeProto {
  enum Field : uint16_t {
    kInput = 1,
    kOutput = 2,
    kName = 3,
    kOpType = 4,
    kAttribute = 5,
    kDomain = 7,
    kOverload = 8,
    kPosition = 1000,
  };
};

struct AttributeProto {
  enum Field : uint16_t {
    kName = 1,
    kF = 2,
    kI = 3,
    kS = 4,
    kT = 5,
    kG = 6,
    kFloats = 7,
    kInts = 8,
    kStrings = 9,
    kTypeProto = 14,
    kType = 20,
    kReference = 21,
    kSparseTensor = 22,
    kDouble = 1000,
    kDoubles = 1001,
  };
};

/// The values of an attribute's field `kType`.
enum class AttributeType : uint8_t {
  kUndefined = 0,
  kFloat = 1,
  kInt = 2,
  kString = 3,
  kTensor = 4,
  kGraph = 5,
  kFloats = 6,
  kInts = 7,
  kStrings = 8,
  kTypeProto = 13,
};

struct ValueInfoProto {
  enum Field : uint16_t { kName = 1, kType = 2, kAlias = 1000, kScales = 1001, kZeroPoints = 1002, kAxis = 1003 };
};

struct TypeProto {
  enum Field : uint8_t { kTensor = 1, kSequence = 4, kMap = 5, kOptional = 9 };
};

/// TypeProto.Tensor, and the TensorShapeProto and Dimension within it.
struct TensorTypeProto {
  enum Field : uint8_t { kElementType = 1, kShape = 2, kDim = 1, kDimValue = 1, kDimParam = 2 };
};

struct SparseTensorProto {
  enum Field : uint8_t { kValues = 1, kIndices = 2, kShape = 3 };
};

struct TensorProto {
  enum Field : uint8_t {
    kDims = 1,
    kDataType = 2,
    kFloatData = 4,
    kInt32Data = 5,
    kStringData = 6,
    kInt64Data = 7,
    kName = 8,
    kRawData = 9,
    kDoubleData = 10,
    kUint64Data = 11,
    kExternalData = 13,
    kDataLocation = 14,
  };
};

}  // namespace runnel::onnx
